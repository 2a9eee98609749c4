//! Signing in and out, and the checks that a request passes before its route.

use axum::Form;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::headers::{COOKIE, secret, text};
use super::problem::{Answer, Problem};
use super::{App, dashboard};
use crate::service::server::tokens::holder;

const COOKIE_SECONDS: u32 = 12 * 3600;

#[derive(Deserialize)]
pub(super) struct SignIn {
    token: String,
}

/// Hands the token on to the route, and to the log.
pub(super) async fn guard(State(app): App, mut request: Request, next: Next) -> Answer {
    let Some(token) = holder(&app.service.store, secret(request.headers())).await? else {
        let refusal = Problem::new(
            StatusCode::UNAUTHORIZED,
            "give a token that has not ended, as `Authorization: Bearer TOKEN`",
        );
        return if dashboard::is_wanted(request.headers()) {
            dashboard::sign_in_page(StatusCode::UNAUTHORIZED, None)
        } else {
            Err(refusal)
        };
    };
    request.extensions_mut().insert(token.clone());
    let mut response = next.run(request).await;
    response.extensions_mut().insert(token);
    Ok(response)
}

/// A browser sends the cookie, or a proxy the header, whichever page makes the request.
pub(super) async fn same_origin(request: Request, next: Next) -> Answer {
    let headers = request.headers();
    let is_foreign = match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => site != "same-origin",
        (None, Some(origin)) => {
            origin.split_once("://").map(|(_, host)| host) != text(headers, "host")
        }
        (None, None) => false,
    };
    if is_foreign && !request.method().is_safe() {
        return Err(Problem::new(StatusCode::FORBIDDEN, "another site's page made this request"));
    }
    Ok(next.run(request).await)
}

pub(super) async fn sign_in(
    State(app): App,
    headers: HeaderMap,
    Form(form): Form<SignIn>,
) -> Answer {
    // The form is shown at the address that was asked for.
    let asked = text(&headers, "referer").and_then(|it| Some(it.rsplit_once("/audits/")?.1));
    let asked = asked.filter(|id| id.bytes().all(|it| it.is_ascii_alphanumeric()));
    let next = asked.map_or("/".to_owned(), |id| format!("/audits/{id}"));
    match holder(&app.service.store, &form.token).await? {
        Some(_) => Ok(with_cookie(&headers, form.token.trim(), COOKIE_SECONDS, &next)),
        None => dashboard::sign_in_page(
            StatusCode::UNAUTHORIZED,
            Some("That token is unknown, has expired, or has been revoked."),
        ),
    }
}

pub(super) async fn sign_out(headers: HeaderMap) -> Response {
    with_cookie(&headers, "", 0, "/sign-in")
}

fn with_cookie(headers: &HeaderMap, secret: &str, seconds: u32, next: &str) -> Response {
    let secure = if text(headers, "x-forwarded-proto") == Some("https") { "; Secure" } else { "" };
    let cookie =
        format!("{COOKIE}{secret}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    ([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}
