//! Recognises the address of a git repository, and puts it in a form that may be shown.

use std::sync::LazyLock;

use regex::Regex;

/// Whether git would take it for a remote, rather than a path.
pub(crate) fn is_url(source: &str) -> bool {
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(\w[\w+]*://|\w[\w.-]*@\w[\w.-]*:)").expect("the pattern is valid")
    });
    URL.is_match(source)
}

/// The same for a repository's SSH and HTTPS addresses, with or without a login or `.git`.
pub(crate) fn repository_name(url: &str) -> String {
    let url = match url.split_once('@').and_then(|(_, place)| place.split_once(':')) {
        Some((host, path)) if !url.contains("://") => format!("https://{host}/{path}"),
        _ => without_credentials(url).replacen("ssh://", "https://", 1),
    };
    url.trim_end_matches('/').trim_end_matches(".git").to_owned()
}

/// Tokens travel before the host and in the query.
pub(crate) fn without_credentials(text: &str) -> String {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(://)(?:[^/\s]*@)?([^\s?']*)(?:\?[^\s']*)?").expect("the pattern is valid")
    });
    SECRET.replace_all(text, "$1$2").into_owned()
}
