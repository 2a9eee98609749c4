//! What a program's authors say that its instructions take. Nothing ties an IDL to the code.

mod compare;

use heck::ToSnakeCase;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::compare::Disagreement;
use crate::base::text::clipped;

const MAX_INSTRUCTIONS: usize = 2_000;
const MAX_ACCOUNTS: usize = 256;
const MAX_ACCOUNTS_IN_ALL: usize = 20_000;
const MAX_NAME_CHARS: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Idl {
    pub name: String,
    pub version: Option<String>,
    pub format: IdlFormat,
    pub instructions: Vec<IdlInstruction>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum IdlFormat {
    /// From Anchor 0.30.
    Anchor,
    /// Before that. Shank writes it too.
    AnchorLegacy,
    Codama,
}

/// Names are in snake case, whatever the format's own spelling.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct IdlInstruction {
    pub name: String,
    /// In hexadecimal, where the IDL states it.
    pub discriminator: Option<String>,
    pub accounts: Vec<IdlAccount>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct IdlAccount {
    /// Such as `common.admin`, for one in a group.
    pub name: String,
    pub signer: bool,
    pub writable: bool,
    pub optional: bool,
}

/// The three formats differ only in spelling, in the parts that are read.
#[derive(Deserialize)]
struct Written {
    name: Option<String>,
    version: Option<String>,
    metadata: Option<Metadata>,
    instructions: Option<Vec<WrittenInstruction>>,
    /// Codama's root holds the program.
    program: Option<Box<Written>>,
}

#[derive(Default, Deserialize)]
struct Metadata {
    name: Option<String>,
    version: Option<String>,
    spec: Option<String>,
}

#[derive(Deserialize)]
struct WrittenInstruction {
    name: String,
    discriminator: Option<Vec<u8>>,
    /// Shank's, as `{"type": "u8", "value": 1}`.
    #[serde(default)]
    discriminant: Value,
    #[serde(default)]
    accounts: Vec<WrittenAccount>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenAccount {
    name: String,
    /// Codama also has `"either"`.
    #[serde(alias = "isSigner")]
    signer: Value,
    #[serde(alias = "isMut", alias = "isWritable")]
    writable: bool,
    #[serde(alias = "isOptional")]
    optional: bool,
    accounts: Option<Vec<WrittenAccount>>,
}

impl Idl {
    pub(crate) fn parse(json: &[u8]) -> Result<Self, String> {
        let root: Written = serde_json::from_slice(json)
            .map_err(|error| format!("it is no IDL in JSON (line {})", error.line()))?;
        let is_codama = root.program.is_some();
        let Written { name, version, metadata, instructions, .. } = match root.program {
            Some(program) => *program,
            None => root,
        };
        let (metadata, written) =
            (metadata.unwrap_or_default(), instructions.ok_or("it lists no instructions")?);
        if written.len() > MAX_INSTRUCTIONS {
            return Err(format!("it lists over {MAX_INSTRUCTIONS} instructions"));
        }
        let instructions = written.into_iter().map(instruction).collect::<Result<Vec<_>, _>>()?;
        if instructions.iter().map(|it| it.accounts.len()).sum::<usize>() > MAX_ACCOUNTS_IN_ALL {
            return Err(format!("it lists over {MAX_ACCOUNTS_IN_ALL} accounts"));
        }
        Ok(Self {
            name: plain(&name.or(metadata.name).unwrap_or_default()),
            version: version.or(metadata.version).map(|it| clipped(&it, MAX_NAME_CHARS)),
            format: match metadata.spec {
                _ if is_codama => IdlFormat::Codama,
                Some(_) => IdlFormat::Anchor,
                None => IdlFormat::AnchorLegacy,
            },
            instructions,
        })
    }
}

fn instruction(written: WrittenInstruction) -> Result<IdlInstruction, String> {
    let mut accounts = Vec::new();
    flatten(written.accounts, "", &mut accounts)?;
    let byte = written.discriminant["value"].as_u64().and_then(|it| u8::try_from(it).ok());
    let tag = written.discriminator.or(byte.map(|byte| vec![byte]));
    let discriminator = tag.map(|it| clipped(&hex::encode(it), MAX_NAME_CHARS));
    Ok(IdlInstruction { name: plain(&written.name), discriminator, accounts })
}

fn flatten(
    written: Vec<WrittenAccount>,
    group: &str,
    flat: &mut Vec<IdlAccount>,
) -> Result<(), String> {
    for WrittenAccount { name, signer, writable, optional, accounts } in written {
        let name = clipped(&format!("{group}{}", plain(&name)), MAX_NAME_CHARS);
        match accounts {
            Some(members) => flatten(members, &format!("{name}."), flat)?,
            None if flat.len() == MAX_ACCOUNTS => {
                return Err(format!("an instruction lists over {MAX_ACCOUNTS} accounts"));
            }
            None => flat.push(IdlAccount { name, signer: signer == true, writable, optional }),
        }
    }
    Ok(())
}

fn plain(name: &str) -> String {
    clipped(name, MAX_NAME_CHARS).to_snake_case()
}
