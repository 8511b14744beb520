"""The JSON Schema of a certificate, made from the forms that check and write its fields."""

from sk_pacbayes import Certificate
from sk_pacbayes._certificate import files, forms
from sk_pacbayes._certificate.evidence import Evidence


def certificate_schema():
    found = schema_of(forms.record_of(Certificate))
    found["properties"] |= {name: schema_of(form, True) for name, form in files.TABLES.items()}
    found["properties"]["format"] = {"const": files.FORMAT}
    found["required"] += [*files.TABLES, "format"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | found


def schema_of(form, is_table=False):
    match form:
        case forms.Number():
            return _number(form)
        case forms.Text():
            return {"type": "string", "pattern": f"^({form.pattern})$"}
        case forms.Nullable():
            return {"anyOf": [schema_of(form.form), {"type": "null"}]}
        case forms.ListOf(item=forms.Record(cls=cls)) if cls is Evidence and not is_table:
            return {"type": "array", "items": {"$ref": "#/properties/evidence/items"}}
        case forms.ListOf():
            return {"type": "array", "items": schema_of(form.item)}
        case forms.DictOf():
            return {"type": "object", "additionalProperties": schema_of(form.item)}
        case forms.Shared():
            return {"type": "integer", "minimum": 0, "description": f"A position in {form.table}."}
        case forms.Record():
            return {
                "description": form.cls.__doc__.partition("\n")[0],
                "type": "object",
                "properties": {name: schema_of(each) for name, each in form.forms.items()},
                "required": list(form.required),
                "additionalProperties": False,
            }
        case forms.OneOf():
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
            option = schema_of(forms.record_of(cls))
            option["properties"]["type"] = {"const": name}
            option["required"].append("type")
            yield option
