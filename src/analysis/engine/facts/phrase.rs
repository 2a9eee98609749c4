//! A value in words. The names in it stay apart, so that a rename can be told from a change.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Name;

type Punctuation = &'static str;

/// It is stored as its text.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) enum Phrase {
    /// A literal, or a name that the program does not choose.
    Word(Name),
    Account(Name),
    /// One step into the stored type `ty`.
    Field {
        ty: Name,
        name: Name,
    },
    /// Any other name that the program chooses: of an argument, a function or a variant.
    Label(Name),
    /// A value that is too long to spell out, shown as its variable and compared by its words.
    Variable(Name, Box<Phrase>),
    Joined {
        open: Punctuation,
        parts: Vec<Phrase>,
        separator: Punctuation,
        close: Punctuation,
    },
}

impl Phrase {
    pub(crate) const OMITTED: &str = "..";
    pub(crate) const AS: &str = " as ";
    pub(crate) const EQUALS: &str = " == ";
    pub(crate) const DIFFERS: &str = " != ";
    const COMMUTATIVE: [&str; 7] =
        [Self::EQUALS, Self::DIFFERS, " + ", " * ", " or ", " && ", " || "];

    pub(crate) fn word(text: impl Into<Name>) -> Self {
        Self::Word(text.into())
    }

    pub(crate) fn joined(
        open: Punctuation,
        parts: Vec<Self>,
        separator: Punctuation,
        close: Punctuation,
    ) -> Self {
        Self::Joined { open, parts, separator, close }
    }

    /// The two sides of a relation, and its sign.
    pub(crate) fn relation(&self) -> Option<(&Self, Punctuation, &Self)> {
        let Self::Joined { parts, separator, .. } = self else { return None };
        let [left, right] = &parts[..] else { return None };
        Some((left, separator, right))
    }

    pub(crate) fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Joined { parts, .. } => parts.iter().flat_map(Self::leaves).collect(),
            Self::Variable(_, value) => value.leaves(),
            leaf => vec![leaf],
        }
    }

    /// Whether a reader would miss a part of it.
    pub(crate) fn is_cut(&self) -> bool {
        match self {
            Self::Joined { parts, .. } => parts.iter().any(Self::is_cut),
            Self::Word(word) => word == Self::OMITTED || word == "_",
            _ => false,
        }
    }

    pub(crate) fn renamed(&self, rename: &impl Fn(&Self) -> Self) -> Self {
        match self {
            Self::Joined { .. } | Self::Variable(..) => {
                self.with_parts(|part| part.renamed(rename))
            }
            leaf => rename(leaf),
        }
    }

    pub(crate) fn without_variables(&self) -> Self {
        match self {
            Self::Variable(_, value) => value.without_variables(),
            _ => self.with_parts(Self::without_variables),
        }
    }

    pub(crate) fn without_casts(&self) -> Self {
        match self {
            Self::Joined { parts, separator: Self::AS, .. } => parts[0].without_casts(),
            _ => self.with_parts(Self::without_casts),
        }
    }

    /// With no variables, and operands in a fixed order where theirs does not matter.
    pub(crate) fn normal(&self) -> Self {
        if let Self::Variable(_, value) = self {
            return value.normal();
        }
        let mut normal = self.with_parts(Self::normal);
        if let Self::Joined { parts, separator, .. } = &mut normal
            && Self::COMMUTATIVE.contains(separator)
        {
            parts.sort();
        }
        normal
    }

    fn with_parts(&self, change: impl Fn(&Self) -> Self) -> Self {
        match self {
            Self::Joined { open, parts, separator, close } => {
                Self::joined(open, parts.iter().map(change).collect(), separator, close)
            }
            Self::Variable(name, value) => Self::Variable(name.clone(), change(value).into()),
            leaf => leaf.clone(),
        }
    }
}

impl fmt::Display for Phrase {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Word(name)
            | Self::Account(name)
            | Self::Label(name)
            | Self::Variable(name, _)
            | Self::Field { name, .. } => formatter.write_str(name),
            Self::Joined { open, parts, separator, close } => {
                formatter.write_str(open)?;
                for (at, part) in parts.iter().enumerate() {
                    write!(formatter, "{}{part}", if at == 0 { "" } else { separator })?;
                }
                formatter.write_str(close)
            }
        }
    }
}

impl From<Phrase> for String {
    fn from(phrase: Phrase) -> Self {
        phrase.to_string()
    }
}

impl From<String> for Phrase {
    fn from(text: String) -> Self {
        Self::word(text)
    }
}
