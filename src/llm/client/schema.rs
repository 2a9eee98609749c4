//! JSON schemas in the subset that every provider's strict mode accepts.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use super::Dialect;

/// llama.cpp refuses a bound of 2,000.
const MAX_TEXT_CHARS: usize = 1_500;

/// Every property is required, so an optional value is a nullable one.
///
/// A small local model ends a list or a text only if its server makes it, so both have bounds
/// there. Some of the providers behind OpenRouter and the agents refuse a schema that has any.
pub(super) fn strict<T: JsonSchema>(dialect: Option<Dialect>) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    let settings = settings.with_transform(RecursiveTransform(move |schema: &mut Schema| {
        for keyword in ["title", "default", "format", "minimum"] {
            schema.remove(keyword);
        }
        if dialect != Some(Dialect::OpenAi) {
            schema.remove("maxItems");
            schema.remove("maxLength");
        } else if schema.get("type").is_some_and(|it| it.to_string().contains("string"))
            && schema.get("enum").or(schema.get("const")).is_none()
        {
            schema.ensure_object().entry("maxLength").or_insert(MAX_TEXT_CHARS.into());
        }
        if let Some(Value::Object(properties)) = schema.get("properties") {
            schema.insert("required".to_owned(), properties.keys().cloned().collect());
            schema.insert("additionalProperties".to_owned(), false.into());
        }
    }));
    settings.into_generator().into_root_schema_for::<T>().into()
}

/// For a conversation in which nothing enforces the schema.
pub(super) fn spelled_out(system: &str, schema: &Value) -> String {
    format!("{system}\n\nThe schema of the answer:\n{schema}")
}
