//! `NAME=value` lines. Nothing in a value is expanded or unescaped, since keys hold `$` and paths
//! hold `\`. The dotenv libraries all do both.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

/// One setting, comment or blank line. Only a quoted value may span lines.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x) \A [^\S\n]*
        (?: (?:export [^\S\n]+)? ([\w.]+) [^\S\n]* =
            (?: [^\S\n]* (?: "(.*?)" | '(.*?)' | "([^"]*)" | '([^']*)' ) [^\S\n]* (?:\#.*)?
              | (?: [^\S\n]* ([^\s"'] .*?) )?? (?: [^\S\n]+ (?:\#.*)? )? )
          | \#.* )?
        (?:\n|\z)"#;
    Regex::new(pattern).expect("the pattern is valid")
});

pub(super) fn parse(text: &str) -> Result<HashMap<String, String>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut values, mut at) = (HashMap::new(), 0);
    while at < text.len() {
        // The line may hold a key, so it is not quoted.
        let Some(line) = LINE.captures(&text[at..]) else {
            let number = text[..at].matches('\n').count() + 1;
            bail!("line {number} is not NAME=value, or its quotes are not closed");
        };
        at += line[0].len();
        let mut parts = line.iter().skip(1).flatten().map(|part| part.as_str().to_owned());
        values.extend(parts.next().map(|name| (name, parts.next().unwrap_or_default())));
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_value_stays_as_typed() {
        for (line, value) in [
            ("A=sk-12$ab${CD}", "sk-12$ab${CD}"),
            (r#"A="$HOME\new\" # why"#, r"$HOME\new\"),
            (r"export A = C:\Program Files\new  ", r"C:\Program Files\new"),
            ("A=#it's#1 # why", "#it's#1"),
            ("A=' a # b '", " a # b "),
            ("A=\"one\ntwo\"", "one\ntwo"),
            ("A= # why", ""),
            ("A=", ""),
        ] {
            let values = parse(&format!("# first\r\n\r{line}\nB='2'")).unwrap();
            assert_eq!([&values["A"], &values["B"]], [value, "2"], "{line}");
        }
    }

    #[test]
    fn a_bad_line_is_named_by_its_number_alone() {
        for line in ["s3cret", "A: s3cret", "A=\"s3cret", "A= 's3cret"] {
            let error = parse(&format!("\n{line}\nB=\"2\"\nC='3'\n")).unwrap_err().to_string();
            assert!(error.starts_with("line 2 ") && !error.contains("s3cret"), "{error}");
        }
    }
}
