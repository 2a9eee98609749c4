//! What `ares token list` prints.

use serde_json::{Value, json};

use super::Listing;
use crate::audit::report::printable;
use crate::memory::timestamp;
use crate::system::store::Token;

pub(crate) struct Tokens(pub Vec<Token>);

impl Listing for Tokens {
    fn text(&self) -> String {
        let line = |Token { id, account, name, created_at, expires_at, revoked_at }: &Token| {
            let end = revoked_at.map(|at| ("revoked", at)).or(expires_at.map(|at| ("expires", at)));
            let end = end.map(|(how, at)| format!(", {how} {}", timestamp(at))).unwrap_or_default();
            format!("{id}  {account}  {}  made {}{end}\n", printable(name), timestamp(*created_at))
        };
        let lines: String = self.0.iter().map(line).collect();
        if lines.is_empty() {
            "There is no token; `ares token create` makes one.\n".to_owned()
        } else {
            lines
        }
    }

    fn json(&self) -> Value {
        json!({"tokens": self.0})
    }
}
