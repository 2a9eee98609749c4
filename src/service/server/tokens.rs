//! Tokens: 256 random bits, of which only the hash is kept.

use std::time::Duration;

use anyhow::{Result, anyhow};
use sha2::{Digest, Sha256};

use crate::memory::system_clock;
use crate::system::checkpoint::new_id;
use crate::system::store::{Batch, Store, Token};

/// Gives its secret, which cannot be had again.
pub(crate) async fn issue(
    store: &Store,
    account: &str,
    name: &str,
    lifetime: Option<Duration>,
) -> Result<(Token, String)> {
    let mut random = [0; 32];
    getrandom::fill(&mut random)
        .map_err(|error| anyhow!("the system gives no random bytes: {error}"))?;
    let secret = format!("ares_{}", hex::encode(random));
    let token = Token {
        id: new_id(),
        account: account.to_owned(),
        name: name.to_owned(),
        created_at: system_clock(),
        expires_at: lifetime.map(|it| system_clock().saturating_add(it.as_millis() as i64)),
        revoked_at: None,
    };
    let mut batch = Batch::default();
    batch.add_token(&token, &hashed(&secret));
    store.write(batch).await.map(|()| (token, secret))
}

pub(super) async fn holder(store: &Store, secret: &str) -> Result<Option<Token>> {
    store.token_with(&hashed(secret.trim()), system_clock()).await
}

fn hashed(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
