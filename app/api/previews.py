"""The fields that tie a call to its dry run."""

from typing import Any

from marshmallow import fields, validate

from app.api.shared import about


def preview_id(**options: Any) -> fields.String:
    return fields.String(**about("From a dry run, to send back as `expected_preview_id`."), **options)


def expected_preview_id(
    description: str = "Answer 409 unless the call does what that dry run showed.",
) -> fields.String:
    return fields.String(validate=validate.Regexp(r"[0-9a-f-]{1,64}\Z"), **about(description))
