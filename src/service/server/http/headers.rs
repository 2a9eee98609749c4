//! Reads a request's headers. A token comes in `Authorization`, or in the cookie of signing in.

use axum::http::HeaderMap;

pub(super) const COOKIE: &str = "ares_token=";

pub(super) fn text<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    headers.get(name)?.to_str().ok()
}

pub(super) fn secret(headers: &HeaderMap) -> &str {
    let given = text(headers, "authorization").and_then(|it| it.split_once(' '));
    let bearer =
        given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, secret)| secret);
    let cookie =
        || text(headers, "cookie")?.split(';').find_map(|it| it.trim().strip_prefix(COOKIE));
    bearer.or_else(cookie).unwrap_or_default()
}
