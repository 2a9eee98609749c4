//! Each kind of document as Markdown.

use std::io::{Seek, Write};
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use encoding_rs::Encoding;
use regex::Regex;

use crate::input::workspace::text_of;

pub(super) const MAX_MIB: u64 = 32;
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// The hidden command that calls [`Format::convert`].
pub(crate) const CONVERT: &str = "convert-document";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Format {
    /// Plain text too.
    Markdown,
    Html,
    Pdf,
}

impl Format {
    pub(super) fn of_path(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1.to_lowercase().as_str() {
            "md" | "mdx" | "markdown" | "txt" => Some(Self::Markdown),
            "html" | "htm" => Some(Self::Html),
            "pdf" => Some(Self::Pdf),
            _ => None,
        }
    }

    /// `None` for a type that says too little, or is no document's.
    pub(super) fn of_media_type(header: &str) -> Option<Self> {
        match header.split(';').next()?.trim().to_lowercase().as_str() {
            "text/markdown" | "text/x-markdown" | "text/plain" => Some(Self::Markdown),
            "text/html" | "application/xhtml+xml" => Some(Self::Html),
            "application/pdf" => Some(Self::Pdf),
            _ => None,
        }
    }

    pub(super) async fn read(self, bytes: &[u8]) -> Result<String> {
        if self == Self::Markdown {
            return text_of(bytes);
        }
        // A crafted file can make either parser crash or run for hours, and must cost only itself.
        let mut input = tempfile::tempfile()?;
        input.write_all(bytes).and_then(|()| input.rewind())?;
        let mut command = tokio::process::Command::new(std::env::current_exe()?);
        command.args([CONVERT, self.into()]).stdin(input).kill_on_drop(true);
        let output = tokio::time::timeout(TIME_LIMIT, command.output()).await.ok();
        let output = output
            .with_context(|| format!("reading it took over {} s", TIME_LIMIT.as_secs()))??;
        let complaint = String::from_utf8_lossy(&output.stderr);
        match complaint.strip_prefix("error: ") {
            _ if output.status.success() => text_of(&output.stdout),
            Some(cause) => bail!("{}", cause.trim()),
            None => bail!("its parser failed on it"),
        }
    }

    /// The work of the process that [`Self::read`] starts.
    #[cfg(feature = "documents")]
    pub(crate) fn convert(self, bytes: &[u8]) -> Result<String> {
        let text = match self {
            Self::Pdf => pdf_extract::extract_text_from_mem(bytes)
                .map_err(|error| anyhow::anyhow!("it is no readable PDF: {error}"))?,
            _ => {
                let start = String::from_utf8_lossy(&bytes[..bytes.len().min(1024)]);
                article(&charset_in(&start).unwrap_or(encoding_rs::UTF_8).decode(bytes).0)?
            }
        };
        anyhow::ensure!(text.len() as u64 <= MAX_MIB << 20, "it holds over {MAX_MIB} MiB of text");
        // Printed text joins letters, as in `ﬂ`, which no query would match.
        Ok(unicode_normalization::UnicodeNormalization::nfkc(&*text).collect())
    }

    #[cfg(not(feature = "documents"))]
    pub(crate) fn convert(self, _: &[u8]) -> Result<String> {
        Err(crate::base::build::Feature::Documents.absence())
    }
}

/// The encoding that a header or a page's first tags declare.
pub(super) fn charset_in(text: &str) -> Option<&'static Encoding> {
    static CHARSET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)charset\s*=\s*["']?([\w-]+)"#).expect("the pattern is valid")
    });
    Encoding::for_label(CHARSET.captures(text)?[1].as_bytes())
}

/// The page's main text, without its menus.
#[cfg(feature = "documents")]
fn article(html: &str) -> Result<String> {
    use dom_smoothie::{Config, Readability, TextMode};

    const MAX_TAGS: usize = 100_000;

    anyhow::ensure!(html.matches('<').count() <= MAX_TAGS, "it has over {MAX_TAGS} tags");
    let config = Config { text_mode: TextMode::Markdown, ..Config::default() };
    let article = Readability::new(html, None, Some(config)).and_then(|mut page| page.parse());
    let article = article
        .map_err(|_| anyhow::anyhow!("it holds no article; it may need a browser to show one"))?;
    let title = crate::base::text::spaced(&article.title);
    // The text is shown as it is, so it needs no escapes. Those in code are the code's own.
    let escapes =
        Regex::new(r"(?s)\\([[:punct:]])|(```.*?```|`[^`]*`)").expect("the pattern is valid");
    let text = escapes.replace_all(&article.text_content, "$1$2").into_owned();
    Ok(if title.is_empty() { text } else { format!("# {title}\n\n{text}") })
}
