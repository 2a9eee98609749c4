//! Who may use the service. Only the digest of a token is kept.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::sql::{Statement, Value, values};
use super::{Batch, Store};

const SELECT: &str = "SELECT id, account, name, created_at, expires_at, revoked_at FROM tokens";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Token {
    pub id: String,
    pub account: String,
    /// Who holds it.
    pub name: String,
    pub created_at: i64,
    pub expires_at: Option<i64>,
    pub revoked_at: Option<i64>,
}

impl Batch {
    pub(crate) fn add_token(&mut self, it: &Token, digest: &str) {
        let row = values![
            &it.id,
            digest,
            &it.account,
            &it.name,
            it.created_at,
            Value::Integer(it.expires_at)
        ];
        self.insert(
            "INSERT INTO tokens (id, digest, account, name, created_at, expires_at) VALUES (...)",
            [row],
        );
    }

    pub(crate) fn revoke_token(&mut self, id: &str, now: i64) {
        self.add(
            "UPDATE tokens SET revoked_at = $2 WHERE id = $1 AND revoked_at IS NULL",
            values![id, now],
        );
    }
}

impl Store {
    pub(crate) async fn tokens(&self) -> Result<Vec<Token>> {
        self.rows(Statement::new(format!("{SELECT} ORDER BY created_at, id"), Vec::new())).await
    }

    /// `None` if there is none, or it is revoked or has expired.
    pub(crate) async fn token_with(&self, digest: &str, now: i64) -> Result<Option<Token>> {
        let sql = format!(
            "{SELECT} WHERE digest = $1 AND revoked_at IS NULL
            AND (expires_at IS NULL OR expires_at > $2)"
        );
        Ok(self.rows(Statement::new(sql, values![digest, now])).await?.pop())
    }
}
