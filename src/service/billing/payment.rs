//! Pays for on-demand credits by the Machine Payments Protocol: a request, a challenge with HTTP
//! 402, and the same request with a credential. It pays at most once for one call.

use anyhow::{Context, Result, anyhow, bail, ensure};
use hmac::{Hmac, KeyInit, Mac};
use mpp::{ChargeRequest, PaymentChallenge, PaymentCredential};
use reqwest::header::WWW_AUTHENTICATE;
use reqwest::{Response, StatusCode};
use rust_decimal::Decimal;
use secrecy::ExposeSecret;
use serde_json::json;
use sha2::Sha256;

use super::terms::Endpoint;
use crate::base::text::{clipped, digest};
use crate::system::net;
use crate::system::store::Entry;

const CURRENCY: &str = "credits";
const METHOD: &str = "voucher";
const MAX_PROBLEM_BYTES: usize = 64 << 10;
const MAX_QUOTED_CHARS: usize = 200;

impl Endpoint {
    /// Gives the receipt's reference.
    pub(super) async fn pay(&self, owed: &Entry, credit_usd: Decimal) -> Result<String> {
        let Entry { account, number, run, on_demand, nonce, .. } = owed;
        let (amount, usd) =
            (on_demand.to_string(), (credit_usd * Decimal::from(*on_demand)).normalize());
        let body = json!({
            "payer": self.payer,
            "account": account,
            "run": run,
            "amount": amount,
            "currency": CURRENCY,
            "usd": usd,
        });
        let (client, key) = (
            net::Client::new(&self.url, self.time_limit)?.0,
            digest(&format!("{account} {number} {nonce}")),
        );
        let request = || client.post(self.url.clone()).header("Idempotency-Key", &key).json(&body);
        let unreachable = |error| anyhow!("cannot reach {}: {}", self.url, net::cause(error));

        let asked = request().send().await.map_err(unreachable)?;
        match asked.status() {
            StatusCode::PAYMENT_REQUIRED => {}
            // It was paid before, and the answer was lost.
            status if status.is_success() => {
                return receipt(&asked)
                    .context("the endpoint asks for no payment, and gives no receipt");
            }
            _ => bail!("the endpoint answers {}", refusal(asked).await),
        }
        let challenge = choose(&asked, &amount)?;
        let credential = PaymentCredential::with_source(
            challenge.to_echo(),
            &self.payer,
            self.voucher(&challenge),
        );
        let paying = request()
            .header(challenge.credential_header(), mpp::format_authorization(&credential)?);
        let paid = paying.send().await.map_err(unreachable)?;
        ensure!(
            paid.status().is_success(),
            "the endpoint refuses the payment with {}",
            refusal(paid).await
        );
        if !paid.headers().contains_key(mpp::PAYMENT_RECEIPT_HEADER) {
            return Ok(clipped(&challenge.id, MAX_QUOTED_CHARS));
        }
        receipt(&paid).context("the endpoint's receipt states no success")
    }

    fn voucher(&self, challenge: &PaymentChallenge) -> serde_json::Value {
        let signature = self.key.as_ref().map(|key| {
            let mac = Hmac::<Sha256>::new_from_slice(key.expose_secret().as_bytes())
                .expect("any length will do");
            let signed = format!("{}|{}|{}", self.payer, challenge.id, challenge.request.raw());
            hex::encode(mac.chain_update(signed).finalize().into_bytes())
        });
        json!({"type": METHOD, "payer": self.payer, "signature": signature})
    }
}

/// Only a charge of the very amount that is owed is ever accepted.
fn choose(response: &Response, amount: &str) -> Result<PaymentChallenge> {
    let headers =
        response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|it| it.to_str().ok());
    let offers = mpp::parse_www_authenticate_all(headers).into_iter().flatten();
    let charges: Vec<_> = offers.filter(|offer| offer.intent.is_charge()).collect();
    ensure!(!charges.is_empty(), "the endpoint's 402 has no challenge to pay a charge");
    let is_right = |offer: &PaymentChallenge| {
        let asked = offer.request.decode::<ChargeRequest>();
        asked.is_ok_and(|it| it.amount == amount && it.currency.eq_ignore_ascii_case(CURRENCY))
            && !offer.is_expired()
    };
    let chosen =
        charges.into_iter().filter(is_right).min_by_key(|offer| offer.method.as_str() != METHOD);
    chosen.with_context(|| {
        format!("the endpoint's challenge has expired, or is not for {amount} {CURRENCY}")
    })
}

fn receipt(response: &Response) -> Option<String> {
    let header = response.headers().get(mpp::PAYMENT_RECEIPT_HEADER)?.to_str().ok()?;
    Some(clipped(&mpp::parse_receipt(header).ok()?.reference, MAX_QUOTED_CHARS))
}

async fn refusal(response: Response) -> String {
    let status = response.status();
    let body = net::body(response, MAX_PROBLEM_BYTES).await.ok().flatten().unwrap_or_default();
    let problem: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    let kind = problem["type"].as_str().and_then(|it| it.rsplit('/').next());
    format!(
        "HTTP {status}{}",
        kind.map(|it| format!(" ({})", clipped(it, MAX_QUOTED_CHARS))).unwrap_or_default()
    )
}
