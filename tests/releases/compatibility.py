"""What a newer OpenAPI document takes away from a client that was written against an older one."""

_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


def breaking_changes(old, new):
    ours, theirs = _operations(_inlined(old, old)), _operations(_inlined(new, new))
    for name, operation in ours.items():
        if name not in theirs:
            yield f"{name} is gone"
        else:
            yield from (f"{name}: {change}" for change in _operation(operation, theirs[name]))


def _inlined(node, document):
    if isinstance(node, list):
        return [_inlined(item, document) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, _, section, name = node["$ref"].split("/")
        node = document["components"][section][name] | {key: node[key] for key in node.keys() - {"$ref"}}
    return {key: _inlined(value, document) for key, value in node.items()}


def _operations(document):
    return {
        f"{method.upper()} {path}": operation
        for path, item in document["paths"].items()
        for method, operation in item.items()
        if method != "parameters"
    }


def _operation(old, new):
    if old.get("x-needs") != new.get("x-needs"):
        yield "it needs another permission"
    yield from _schema(_as_object(old), _as_object(new), "parameters", sent=True)
    bodies = old.get("requestBody", {}), new.get("requestBody", {})
    if bodies[1].get("required") and not bodies[0].get("required"):
        yield "a body is now required"
    yield from _content(*bodies, "request", sent=True)
    for status, response in old["responses"].items():
        if status not in new["responses"]:
            yield f"{status} is gone"
        else:
            yield from _content(response, new["responses"][status], str(status), sent=False)


def _as_object(operation):
    parameters = operation.get("parameters", ())
    return {
        "properties": {parameter["name"]: parameter["schema"] for parameter in parameters},
        "required": [parameter["name"] for parameter in parameters if parameter.get("required")],
    }


def _content(old, new, where, *, sent):
    for media_type, described in old.get("content", {}).items():
        if media_type not in new.get("content", {}):
            yield f"{where} as {media_type} is gone"
        else:
            yield from _schema(described["schema"], new["content"][media_type]["schema"], where, sent=sent)


def _schema(old, new, where, *, sent):
    """What a client sends may only widen, and what it reads may only gain fields."""
    if alternatives := old.get("anyOf") or old.get("oneOf") or new.get("anyOf") or new.get("oneOf"):
        for shape in _alternatives(old):
            if all(any(_schema(shape, other, where, sent=sent)) for other in _alternatives(new)):
                yield f"{where} lost one of its {len(alternatives)} shapes"
        return
    narrow, wide = (old, new) if sent else (new, old)
    if "type" in wide and not _types(narrow) <= _types(wide):
        yield f"{where} changed its type"
    for name in set(wide.get("required", ())) - set(narrow.get("required", ())):
        yield f"{where}.{name} is {'now required' if sent else 'no longer certain'}"
    if sent:
        yield from (f"{where} has another {rule}" for rule in _tightened(old, new))
    for name, field in old.get("properties", {}).items():
        if name not in new.get("properties", {}):
            yield f"{where}.{name} is gone"
        else:
            yield from _schema(field, new["properties"][name], f"{where}.{name}", sent=sent)
    for part in ("items", "additionalProperties"):
        if isinstance(old.get(part), dict) and isinstance(new.get(part), dict):
            yield from _schema(old[part], new[part], f"{where}[]", sent=sent)


def _alternatives(schema):
    return schema.get("anyOf") or schema.get("oneOf") or [schema]


def _types(schema):
    declared = schema.get("type", "any")
    types = {declared} if isinstance(declared, str) else set(declared)
    return types | ({"integer"} if "number" in types else set())


def _tightened(old, new):
    for bound in new.keys() & {*_LOWER_BOUNDS, *_UPPER_BOUNDS}:
        tighter = max if bound in _LOWER_BOUNDS else min
        if bound not in old or tighter(old[bound], new[bound]) != old[bound]:
            yield bound
    if "enum" in new and not ("enum" in old and set(old["enum"]) <= set(new["enum"])):
        yield "enum"
    if "pattern" in new and new["pattern"] != old.get("pattern"):
        yield "pattern"
    if "default" in old and new.get("default") != old["default"]:
        yield "default"
