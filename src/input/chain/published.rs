//! Documents that a program's authors keep on chain, in Program Metadata or Anchor's IDL account.

use std::io::Read;

use borsh::BorshDeserialize;
use flate2::read::{GzDecoder, ZlibDecoder};

use super::Address;
use super::account::{Account, Accounts};
use crate::base::text::clipped;

const METADATA: Address = Address::known("ProgM6JCCvbYkfKqJYHePx4xxSUSqJp7rh8Lyv7nk7S");
const MAX_DOCUMENT_MIB: usize = 8;
const MAX_URL_CHARS: usize = 300;

const KIND_METADATA: u8 = 2;
const UNCOMPRESSED: u8 = 0;
const GZIP: u8 = 1;
const ZLIB: u8 = 2;
const INLINE: u8 = 0;
const AT_URL: u8 = 1;
const IN_ACCOUNT: u8 = 2;

#[derive(Clone, Copy)]
pub(super) enum Place {
    AnchorIdl,
    /// The canonical account of this seed. Anyone can make the others.
    Metadata(&'static str),
}

#[derive(BorshDeserialize)]
struct Header {
    kind: u8,
    _program_authority_flags_and_seed: [u8; 82],
    _encoding: u8,
    compression: u8,
    _format: u8,
    source: u8,
    length: u32,
    _padding: [u8; 5],
}

#[derive(BorshDeserialize)]
struct Pointer {
    address: Address,
    offset: u32,
    /// 0 for the rest of the account.
    length: u32,
}

impl Place {
    pub(super) fn address(self, program: Address) -> Address {
        match self {
            // This fails only for a program whose address ends in the marker of derived ones.
            Self::AnchorIdl => {
                program.derive(&[]).with_seed("anchor:idl", program).unwrap_or(program)
            }
            Self::Metadata(seed) => {
                METADATA.derive(&[program.bytes(), format!("{seed:\0<16}").as_bytes()])
            }
        }
    }

    /// The further account that holds the document, if this one only points there.
    pub(super) fn pointee(self, program: Address, accounts: &Accounts) -> Option<Address> {
        let (header, body) = metadata(accounts.get(self.address(program))?)?;
        let pointer =
            Pointer::deserialize(&mut body?).ok().filter(|_| header.source == IN_ACCOUNT)?;
        Some(pointer.address)
    }

    /// `None` if nothing is published here. An error says why what is there cannot be read.
    pub(super) fn read(
        self,
        program: Address,
        accounts: &Accounts,
    ) -> Option<Result<Vec<u8>, String>> {
        let account = accounts.get(self.address(program))?;
        let damaged = || "its account is damaged".to_owned();
        if let Self::AnchorIdl = self {
            let stored = account.read_anchor::<(Address, Vec<u8>)>(program, "internal:IdlAccount");
            let document = stored.ok_or_else(damaged).and_then(|(_, packed)| unpack(&packed, ZLIB));
            return (account.owner == program).then_some(document);
        }
        let (header, body) = metadata(account)?;
        Some(body.ok_or_else(damaged).and_then(|mut body| match header.source {
            INLINE => unpack(body, header.compression),
            AT_URL => {
                let url = unpack(body, header.compression)?;
                let url = clipped(&String::from_utf8_lossy(&url), MAX_URL_CHARS);
                Err(format!("it lies at `{url}`, and ares follows no URL from the chain"))
            }
            IN_ACCOUNT => {
                let pointer = Pointer::deserialize(&mut body).map_err(|_| damaged())?;
                let packed =
                    pointer.follow(accounts).ok_or("it points at data that does not exist")?;
                unpack(packed, header.compression)
            }
            _ => Err(damaged()),
        }))
    }
}

impl Pointer {
    fn follow<'a>(&self, accounts: &'a Accounts) -> Option<&'a [u8]> {
        let rest = accounts.get(self.address)?.data.get(self.offset as usize..)?;
        if self.length == 0 { Some(rest) } else { rest.get(..self.length as usize) }
    }
}

/// The body is `None` if it is shorter than the header says.
fn metadata(account: &Account) -> Option<(Header, Option<&[u8]>)> {
    let (header, rest) = account.read::<Header>()?;
    let body = rest.get(..header.length as usize);
    (account.owner == METADATA && header.kind == KIND_METADATA).then_some((header, body))
}

fn unpack(packed: &[u8], compression: u8) -> Result<Vec<u8>, String> {
    let reader: Box<dyn Read> = match compression {
        UNCOMPRESSED => Box::new(packed),
        GZIP => Box::new(GzDecoder::new(packed)),
        ZLIB => Box::new(ZlibDecoder::new(packed)),
        _ => return Err("its compression is unknown".to_owned()),
    };
    let (limit, mut document) = (MAX_DOCUMENT_MIB << 20, Vec::new());
    match reader.take(limit as u64 + 1).read_to_end(&mut document) {
        Ok(size) if size > limit => Err(format!("it is larger than {MAX_DOCUMENT_MIB} MiB")),
        Ok(_) => Ok(document),
        Err(_) => Err("its compressed data is damaged".to_owned()),
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::AnchorIdl => "Anchor's IDL account",
            Self::Metadata(_) => "Program Metadata",
        })
    }
}
