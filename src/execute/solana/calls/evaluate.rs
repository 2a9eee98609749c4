//! What the engine's terms come to in a draft, and which of the draft's values each one reads.

use solana_address::Address;

use super::codec::{MAX_BYTES, Value, number_of, width};
use super::draft::{Buffer, Draft, Place, Var};
use super::guesses::Guess;
use crate::analysis::engine::facts::{INSTRUCTION_DATA, Kind, Name, Operator, Schema, Term};
use crate::execute::solana::chain::vm::clock_field;
use crate::execute::solana::chain::well_known::{self, ASSOCIATED_TOKEN, BYTE, KEY};

/// Lists of lists can double in size with each line. No seed or instruction is this long.
const MAX_LIST_BYTES: usize = 4_096;

static UNKNOWN: Schema = Schema::Unknown;

impl<'f> Draft<'_, 'f> {
    /// The term with any stand-in for a parser, and any choice, resolved.
    pub(crate) fn settled(&self, mut term: Term) -> Term {
        while self.spend().is_some() {
            let node = &self.terms[term];
            let arm = |wanted| node.arms().find(|(condition, _)| self.truth(*condition) == wanted);
            term = match (self.parsed.get(&term), &node.kind) {
                (Some(exact), Kind::Field(_) | Kind::Is(_) | Kind::Arg(_)) => *exact,
                (_, Kind::Choice) => match arm(Some(true)).or_else(|| arm(None)) {
                    Some((_, value)) => value,
                    None => break,
                },
                _ => break,
            };
        }
        term
    }

    /// Raw bytes, as their buffer, their start and their end.
    pub(crate) fn raw_span(&self, term: Term) -> Option<(Buffer, usize, Option<usize>)> {
        let position =
            |term| usize::try_from(self.number(term)?).ok().filter(|at| *at <= MAX_BYTES);
        match self.terms.parts(self.settled(term)) {
            (Kind::Data(account), _) => Some((Buffer::Account(self.id(*account)), 0, None)),
            (Kind::Arg(name), _) if name == INSTRUCTION_DATA => Some((Buffer::Input, 0, None)),
            (Kind::Cast(_), [bytes]) => self.raw_span(*bytes),
            (Kind::Slice, &[base, start, end]) => {
                let (buffer, offset, limit) = self.raw_span(base)?;
                Some((
                    buffer,
                    offset + position(start)?,
                    position(end).map(|it| offset + it).or(limit),
                ))
            }
            (Kind::Index, &[base, at]) => {
                let (buffer, offset, _) = self.raw_span(base)?;
                position(at).map(|at| (buffer, offset + at, Some(offset + at + 1)))
            }
            // A number that is put together from its bytes, one by one.
            (Kind::List, [first, rest @ ..]) => {
                rest.iter().try_fold(self.raw_span(*first)?, |all, next| {
                    let (buffer, start, end) = self.raw_span(*next)?;
                    (all.0 == buffer && all.2 == Some(start)).then_some((buffer, all.1, end))
                })
            }
            _ => None,
        }
    }

    /// Raw bytes as they are, even where they are a field of the account's type.
    pub(crate) fn bare_place(&self, term: Term) -> Option<Var> {
        let (buffer, start, end) = self.raw_span(term)?;
        let length = match (end, self.terms.parts(self.settled(term))) {
            (Some(end), _) => end.checked_sub(start)?,
            (None, (Kind::Cast(name), _)) if matches!(name.as_str(), "Pubkey" | "Address") => 32,
            (None, _) => self.terms[term].shape.bits()?.div_ceil(8) as usize,
        };
        Some(Var::Raw(buffer, start, length))
    }

    /// The field that lies at these very bytes, or else the bytes.
    pub(crate) fn raw_place(&self, buffer: Buffer, start: usize, length: usize) -> Place<'f> {
        if let Buffer::Account(account) = buffer {
            for ty in &self.types[&account] {
                let mut leaves = self.catalog.forms[ty].leaves.iter();
                if let Some(leaf) = leaves.find(|it| (it.start, it.length) == (start, length)) {
                    let var = Var::Part(buffer, ty.clone(), leaf.path.clone());
                    return Place { var, schema: leaf.schema };
                }
            }
        }
        let schema = match length {
            1 => &BYTE,
            32 => &KEY,
            _ => &UNKNOWN,
        };
        Place { var: Var::Raw(buffer, start, length), schema }
    }

    pub(crate) fn place(&self, term: Term) -> Option<Place<'f>> {
        self.whole_place(term).map(Place::unwrapped)
    }

    fn whole_place(&self, term: Term) -> Option<Place<'f>> {
        let term = self.settled(term);
        self.spend()?;
        if let Some(Var::Raw(buffer, start, length)) = self.bare_place(term) {
            let place = self.raw_place(buffer, start, length);
            let Kind::Cast(ty) = &self.terms[term].kind else { return Some(place) };
            let declared = self.catalog.forms.get(ty).map(|form| form.schema);
            return Some(Place { schema: declared.unwrap_or(place.schema), ..place });
        }
        let flag = |var| Some(Place { var, schema: &Schema::Bool });
        let root = |buffer, name: &Name, schema| {
            Some(Place { var: Var::Part(buffer, name.clone(), Name::default()), schema })
        };
        match self.terms.parts(term) {
            (Kind::Key(id) | Kind::Info(id), _) => Some(self.key_place(*id)),
            (Kind::Owner(id), _) => Some(Place { var: Var::Owner(self.id(*id)), schema: &KEY }),
            (Kind::Lamports(id) | Kind::Balance(id), _) => {
                Some(Place::number(Var::Lamports(self.id(*id))))
            }
            (Kind::Signer(id), _) => flag(Var::Signs(self.id(*id))),
            (Kind::Fresh(id), _) => flag(Var::IsNew(self.id(*id))),
            (Kind::Stored(id, ty, _) | Kind::View(id, ty, _), _) => {
                root(Buffer::Account(self.id(*id)), ty, self.catalog.forms.get(ty)?.schema)
            }
            (Kind::Arg(name), _) if name != INSTRUCTION_DATA => {
                root(Buffer::Input, name, self.facts.instruction.wire.arguments.get(name)?)
            }
            (Kind::Field(name), [base]) => {
                self.whole_place(*base)?.part(name.trim_start_matches("Some."))
            }
            (Kind::Index, &[list, at]) => {
                self.place(list)?.part(&self.number(at).unwrap_or_default().to_string())
            }
            (Kind::Cast(_), [value]) | (Kind::List, [value]) => self.whole_place(*value),
            (Kind::Call(name), [list]) if name == "len" => match self.raw_span(*list) {
                Some((buffer, 0, None)) => Some(Place::number(Var::Length(buffer))),
                Some(_) => None,
                None => self.place(*list).filter(|it| matches!(it.schema, Schema::List(_))),
            },
            _ => None,
        }
    }

    pub(crate) fn number(&self, term: Term) -> Option<i128> {
        self.value(term)?.int()
    }

    pub(crate) fn truth(&self, term: Term) -> Option<bool> {
        self.number(term).map(|number| number != 0)
    }

    /// `None` if it rests on something that the engine did not follow.
    pub(crate) fn value(&self, term: Term) -> Option<Value> {
        if let Some(known) = self.memo.borrow().get(&term) {
            return known.clone();
        }
        self.spend()?;
        // A parser's result can lead back to its stand-in.
        self.memo.borrow_mut().insert(term, None);
        let value = self.compute(self.settled(term));
        self.memo.borrow_mut().insert(term, value.clone());
        value
    }

    fn compute(&self, term: Term) -> Option<Value> {
        if let Some(place) = self.place(term) {
            let is_whole = matches!(place.schema, Schema::Struct { .. } | Schema::Array(..));
            return (!is_whole).then(|| self.get(&place));
        }
        let connect = |parts: &[Term], decisive: bool| {
            let truths: Vec<_> = parts.iter().map(|part| self.truth(*part)).collect();
            match truths.contains(&Some(decisive)) {
                true => Some(decisive.into()),
                false => (!truths.contains(&None)).then(|| (!decisive).into()),
            }
        };
        match self.terms.parts(term) {
            (Kind::Bool(flag), _) => Some((*flag).into()),
            (Kind::Int(number), _) => Some(Value::Int(*number)),
            (Kind::Text(text), _) => {
                let bytes = text.chars().map(u8::try_from).collect::<Result<_, _>>();
                Some(Value::Bytes(bytes.unwrap_or_else(|_| text.as_bytes().into())))
            }
            (Kind::Constant(name), _) => self.constant(name),
            (Kind::ProgramId, _) => Some(self.catalog.program.into()),
            (Kind::Typed(_) | Kind::Writable(_), _) => Some(true.into()),
            (Kind::Not, [inner]) => self.truth(*inner).map(|flag| (!flag).into()),
            (Kind::And | Kind::Then, parts) => connect(parts, false),
            (Kind::Or, parts) => connect(parts, true),
            (Kind::Eq, &[left, right]) => Some(self.value(left)?.is(&self.value(right)?).into()),
            (Kind::Lt, &[left, right]) => Some((self.number(left)? < self.number(right)?).into()),
            (Kind::Is(variant), &[value]) => match self.terms[value].kind {
                _ if variant == "Decoded" => Some(true.into()),
                // An optional account is left out by passing the program in its place.
                Kind::Info(id) | Kind::View(id, ..) if variant == "Some" => {
                    Some((self.key(id) != self.catalog.program).into())
                }
                Kind::Info(_) => Some(true.into()),
                _ => {
                    let place = self.place(value)?;
                    Some((self.get(&place).int()? == number_of(place.schema, variant)?).into())
                }
            },
            (Kind::Op(operator), &[left, right]) => {
                operate(*operator, self.number(left)?, self.number(right)?).map(Value::Int)
            }
            (Kind::Cast(_) | Kind::Entry(_), [value]) => self.value(*value),
            (Kind::Record(tag), [_, rest @ ..]) => match (tag.rsplit_once("::"), rest) {
                (Some((ty, variant)), []) => {
                    number_of(self.catalog.forms.get(ty)?.schema, variant).map(Value::Int)
                }
                (None, [only]) if tag != "Some" => self.value(*only),
                _ => None,
            },
            (Kind::List, items) => {
                let add = |mut all: Vec<u8>, item: &Term| {
                    all.extend(self.bytes(*item)?);
                    (all.len() <= MAX_LIST_BYTES).then_some(all)
                };
                items.iter().try_fold(Vec::new(), add).map(Value::Bytes)
            }
            (Kind::Many, _) => self.terms.is_blank(term).then_some(Value::Int(0)),
            (Kind::Field(name), [base]) if self.is_clock(*base) => {
                clock_field(name, self.elapsed()).map(|it| Value::Int(it.into()))
            }
            (Kind::Slice, _) if let Some((Buffer::Input, start, None)) = self.raw_span(term) => {
                self.bytes_of(Buffer::Input).get(start..).map(|rest| Value::Bytes(rest.into()))
            }
            (Kind::Slice, &[base, start, end]) => {
                let (bytes, start) =
                    (self.bytes(base)?, usize::try_from(self.number(start)?).ok()?);
                let end = self.number(end).map_or(bytes.len(), |end| end as usize);
                bytes.get(start..end).map(|part| Value::Bytes(part.into()))
            }
            (Kind::Pda, _) => self.derive(term).map(|(address, _)| address.into()),
            (Kind::Bump, &[seeds, program]) => {
                self.find(&self.terms[seeds].args, program).map(|(_, bump)| Value::Int(bump.into()))
            }
            (Kind::Call(name), arguments) if let Some(result) = self.result_of(name, arguments) => {
                Some(result)
            }
            (Kind::Call(_) | Kind::Field(_), _) => self.parsed_address(term).map(Value::from),
            _ => None,
        }
    }

    /// What comes of a text in base58, however it is parsed.
    pub(crate) fn parsed_address(&self, term: Term) -> Option<Address> {
        match self.terms.parts(term) {
            (Kind::Text(text) | Kind::Constant(text), _) => text.parse().ok(),
            (Kind::Call(_) | Kind::Field(_) | Kind::Cast(_), [inner]) => {
                self.parsed_address(*inner)
            }
            _ => None,
        }
    }

    /// Where it starts, if the term is the rest of the call's accounts.
    pub(crate) fn accounts_from(&self, list: Term) -> Option<i128> {
        match self.terms[self.settled(list)].kind {
            Kind::Accounts { list: 0, from } => Some(from.into()),
            _ => None,
        }
    }

    pub(crate) fn is_clock(&self, term: Term) -> bool {
        match &self.terms[term].kind {
            Kind::Stored(_, ty, _) | Kind::View(_, ty, _) => ty == "Clock",
            kind => matches!(kind, Kind::Sysvar(_)),
        }
    }

    fn result_of(&self, name: &str, arguments: &[Term]) -> Option<Value> {
        let number = match (name, arguments) {
            ("len", &[list]) if let Some(from) = self.accounts_from(list) => {
                self.get(&Place::number(Var::Count)).int()? - from
            }
            ("len", &[list]) => match self.raw_span(list) {
                Some((_, start, Some(end))) => end as i128 - start as i128,
                Some((buffer, start, None)) => {
                    self.get(&Place::number(Var::Length(buffer))).int()? - start as i128
                }
                None => self.bytes(list)?.len() as i128,
            },
            ("min", &[left, right]) => self.number(left)?.min(self.number(right)?),
            ("max", &[left, right]) => self.number(left)?.max(self.number(right)?),
            ("pow", &[base, power]) => {
                self.number(base)?.checked_pow(self.number(power)?.try_into().ok()?)?
            }
            ("minimum_balance", &[_, size]) => {
                self.number(size)?.checked_add(128)?.checked_mul(6_960)?
            }
            ("decimal", &[number]) => {
                return Some(Value::Bytes(self.number(number)?.to_string().into()));
            }
            _ => return None,
        };
        Some(Value::Int(number))
    }

    fn constant(&self, name: &str) -> Option<Value> {
        let (owner, member) = name.rsplit_once("::").unwrap_or(("", name));
        let form = self.catalog.forms.get(owner);
        let bits = owner.strip_prefix(['u', 'i']).and_then(|bits| bits.parse::<u32>().ok());
        let number = match member {
            "default" => 0,
            "LAMPORTS_PER_SOL" => 1_000_000_000,
            "PUBKEY_BYTES" | "ADDRESS_BYTES" => 32,
            "SIZE" | "LEN" if matches!(owner, "Pubkey" | "Address") => 32,
            "SIZE" | "LEN" | "INIT_SPACE" => match form {
                Some(form) => (form.size - if form.is_parsed { 0 } else { form.start }) as i128,
                None => (bits? / 8).into(),
            },
            "MAX" => {
                i128::MAX
                    >> 127_u32.saturating_sub(bits?.saturating_sub(owner.starts_with('i').into()))
            }
            "DISCRIMINATOR" => return Some(Value::Bytes(form?.marks.first()?.bytes.clone())),
            _ => {
                return name
                    .parse::<Address>()
                    .ok()
                    .or_else(|| well_known::suggested_by(name))
                    .map(Value::from);
            }
        };
        Some(Value::Int(number))
    }

    /// The value as a seed.
    pub(crate) fn bytes(&self, term: Term) -> Option<Vec<u8>> {
        let declared = self.terms[term].shape.bits().map(|bits| bits.div_ceil(8) as usize);
        let stored = || match self.place(term)? {
            Place { var: Var::Raw(.., length), .. } => Some(length),
            place => width(place.schema),
        };
        Some(self.seed(self.value(term)?, declared.or_else(stored)))
    }

    pub(crate) fn seed(&self, value: Value, length: Option<usize>) -> Vec<u8> {
        let Value::Bytes(bytes) = value else {
            let mut bytes = value.bytes(length.unwrap_or(1));
            // The engine takes both orders for the same.
            if self.guesses.pick(Guess::BigEndian, 2) == 1 {
                bytes.reverse();
            }
            return bytes;
        };
        bytes
    }

    /// The seeds of a derived address, and the bump that the code gives for it.
    pub(crate) fn seeds_and_bump(&self, address: Term) -> Option<(&'f [Term], Term)> {
        let (Kind::Pda, &[seeds, bump, _]) = self.terms.parts(address) else { return None };
        let (Kind::List, seeds) = self.terms.parts(self.settled(seeds)) else { return None };
        match seeds {
            [front @ .., last] if bump == Term::OPAQUE => Some((front, *last)),
            _ => Some((seeds, bump)),
        }
    }

    /// With the canonical bump, which an honest caller gives.
    pub(crate) fn derive(&self, address: Term) -> Option<(Address, u8)> {
        self.find(self.seeds_and_bump(address)?.0, self.terms[address].args[2])
    }

    fn find(&self, seeds: &[Term], program: Term) -> Option<(Address, u8)> {
        let program = self.value(program)?.address();
        let mut seeds = seeds.iter().map(|seed| self.bytes(*seed)).collect::<Option<Vec<_>>>()?;
        let named = seeds[..].into();
        if program == ASSOCIATED_TOKEN && seeds.len() == 2 {
            seeds.insert(1, self.token_program().to_bytes().into());
        }
        let found = self.catalog.derive(seeds, program)?;
        self.derived.borrow_mut().insert(found.0, named);
        Some(found)
    }
}

fn operate(operator: Operator, left: i128, right: i128) -> Option<i128> {
    match operator {
        Operator::Add => left.checked_add(right),
        Operator::Sub => left.checked_sub(right),
        Operator::Mul => left.checked_mul(right),
        Operator::Div => left.checked_div(right),
        Operator::Rem => left.checked_rem(right),
        Operator::Shl => left.checked_shl(right.try_into().ok()?),
        Operator::Shr => left.checked_shr(right.try_into().ok()?),
        _ => None,
    }
}
