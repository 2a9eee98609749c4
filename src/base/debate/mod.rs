//! Judges a claim against a frozen packet of facts. It knows nothing of Solana, or of models.
//!
//! The types hold the rules of a debate:
//! - a [`Packet`] cannot change once it is hashed, and a debate borrows exactly one;
//! - each role acts through the one state that has its method: [`Opened::assert`],
//!   [`Argued::answer`], [`Answered::judge`], [`Judged::narrate`];
//! - a message enters only if every assertion in it cites facts of that packet;
//! - the judge is a function of the packet, the motion and the assertions that stand;
//! - the narrator hands in text, and the ruling is out of its reach.

mod file;
mod judge;
mod message;
mod packet;
mod premise;
mod rounds;
mod rule_based;
#[cfg(test)]
mod tests;
mod transcript;

pub(crate) use self::file::PacketFile;
pub(crate) use self::message::Message;
pub(crate) use self::packet::{Fact, Holds, Packet};
pub(crate) use self::premise::{Motion, Premise, PremiseKind};
pub(crate) use self::rounds::Opened;
pub(crate) use self::transcript::{Leaning, Speaker, Transcript, Verdict};
