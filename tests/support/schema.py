"""The JSON Schema of a certificate, made from the forms that check and write its fields."""

from sk_pacbayes import Certificate
from sk_pacbayes._certificate import json_files, json_forms
from sk_pacbayes._certificate.evidence import Evidence


def certificate_schema():
    found = schema_of(json_forms.record_of(Certificate))
    found["properties"] |= {name: schema_of(form, True) for name, form in json_files.TABLES.items()}
    found["properties"]["format"] = {"const": json_files.FORMAT}
    found["required"] += [*json_files.TABLES, "format"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | found


def schema_of(form, is_table=False):
    match form:
        case json_forms.Number():
            return _number(form)
        case json_forms.Text():
            return {"type": "string", "pattern": f"^({form.pattern})$"}
        case json_forms.Nullable():
            return {"anyOf": [schema_of(form.form), {"type": "null"}]}
        case json_forms.ListOf(item=json_forms.Record(cls=cls)) if cls is Evidence and not is_table:
            return {"type": "array", "items": {"$ref": "#/properties/evidence/items"}}
        case json_forms.ListOf():
            return {"type": "array", "items": schema_of(form.item)}
        case json_forms.DictOf():
            return {"type": "object", "additionalProperties": schema_of(form.item)}
        case json_forms.Shared():
            return {"type": "integer", "minimum": 0, "description": f"A position in {form.table}."}
        case json_forms.Record():
            return {
                "description": form.cls.__doc__.partition("\n")[0],
                "type": "object",
                "properties": {name: schema_of(each) for name, each in form.forms.items()},
                "required": list(form.required),
                "additionalProperties": False,
            }
        case json_forms.OneOf():
            return {"oneOf": list(_options(form))}
    return _of_types(form.types)


def _of_types(types):
    return {"type": types[0] if len(types) == 1 else list(types)}


def _number(form):
    names = ("exclusiveMinimum", "exclusiveMaximum") if form.exclusive else ("minimum", "maximum")
    limits = zip(names, (form.least, form.most), strict=True)
    types = (*form.types, "null") if form.infinite else form.types
    return _of_types(types) | {name: limit for name, limit in limits if abs(limit) < 1e308}


def _options(form):
    for name, cls in sorted(form.classes.items()):
        if cls.__module__.startswith("sk_pacbayes"):  # tests define some of their own
            option = schema_of(json_forms.record_of(cls))
            option["properties"]["type"] = {"const": name}
            option["required"].append("type")
            yield option
