//! security.txt: what a program's authors say of themselves. Nothing in it is checked.

use std::collections::BTreeMap;

use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::text::clipped;

const BEGIN: &[u8] = b"=======BEGIN SECURITY.TXT V1=======\0";
const END: &[u8] = b"=======END SECURITY.TXT V1=======\0";
const MAX_FIELDS: usize = 24;
const MAX_NAME_CHARS: usize = 40;
const MAX_VALUE_CHARS: usize = 1_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SecurityTxt {
    pub place: String,
    /// Always true, so that no reader of the JSON takes the fields for facts.
    pub self_declared: bool,
    pub fields: BTreeMap<String, String>,
}

impl SecurityTxt {
    /// The makers' parser drops the whole text for one unknown key, and a contact is worth having.
    pub(super) fn in_code(code: &[u8]) -> Option<Result<Self, String>> {
        let rest = &code[memmem::find(code, BEGIN)? + BEGIN.len()..];
        let Some(end) = memmem::find(rest, END) else {
            return Some(Err("it has no end".to_owned()));
        };
        let mut texts = rest[..end].split(|byte| *byte == 0).map(String::from_utf8_lossy);
        let fields = std::iter::from_fn(|| Some((texts.next()?.into(), texts.next()?.into())));
        Some(Ok(Self::new("the executable".to_owned(), fields)))
    }

    pub(super) fn in_json(place: String, json: &[u8]) -> Result<Self, String> {
        let fields: BTreeMap<String, Value> =
            serde_json::from_slice(json).map_err(|_| "it is no JSON object")?;
        let text = |value: Value| match value {
            Value::String(text) => text,
            Value::Array(items) => {
                items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ")
            }
            other => other.to_string(),
        };
        Ok(Self::new(place, fields.into_iter().map(|(name, value)| (name, text(value)))))
    }

    fn new(place: String, fields: impl Iterator<Item = (String, String)>) -> Self {
        let fields = fields.take(MAX_FIELDS).map(|(name, value)| {
            (clipped(&name, MAX_NAME_CHARS), clipped(&value, MAX_VALUE_CHARS))
        });
        Self { place, self_declared: true, fields: fields.collect() }
    }
}
