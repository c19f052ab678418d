from jsonschema import Draft202012Validator


def template_of(rule):
    return rule.replace("<", "{").replace(">", "}")


def ensure_described(document, method, rule, response):
    """A success must be listed under its own status. A failure may fall under `default`."""
    listed, status = (
        document["paths"][template_of(rule)][method.lower()]["responses"],
        str(response.status_code),
    )
    described = listed[status if response.ok or status in listed else "default"]
    if "$ref" in described:
        described = document["components"]["responses"][described["$ref"].rpartition("/")[2]]
    if response.content:
        media_type = response.headers["Content-Type"].partition(";")[0]
        schema = described["content"][media_type]["schema"] | {"components": document["components"]}
        Draft202012Validator(schema).validate(response.json() if "json" in media_type else response.text)
