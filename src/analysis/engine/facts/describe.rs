//! Writes a term the way that the code would.

use indexmap::IndexSet;
use smol_str::{ToSmolStr, format_smolstr};

use super::{AccountId, Action, Event, Instruction, Kind, Name, Operator, Phrase, Term};

const MAX_ITEMS: usize = 8;

impl Instruction {
    /// Parts nested more than `depth` deep are left out. Fingerprints rest on these words.
    pub(crate) fn describe(&self, term: Term, depth: usize) -> String {
        self.words(term, depth, false).to_string()
    }

    /// For a reader: it also names variables, and says when a value was read and what is cut.
    pub(crate) fn phrase(&self, term: Term, depth: usize) -> Phrase {
        self.or_variable(term, self.words(term, depth, true))
    }

    fn or_variable(&self, term: Term, phrase: Phrase) -> Phrase {
        match self.variables.get(&term).filter(|_| phrase.is_cut()) {
            Some(name) => Phrase::Variable(name.clone(), phrase.into()),
            None => phrase,
        }
    }

    fn words(&self, term: Term, depth: usize, is_full: bool) -> Phrase {
        let after_calls = |phrase, count: i128| match count {
            1 if is_full => Phrase::joined("after_call(", vec![phrase], "", ")"),
            2.. if is_full => Phrase::joined(
                "after_call(",
                vec![phrase, Phrase::word(count.to_smolstr())],
                ", ",
                ")",
            ),
            _ => phrase,
        };
        let node = &self.terms[term];
        let name = || {
            let account = node.kind.account().map(|account| self.account(account).name.clone());
            Phrase::Account(account.unwrap_or_default())
        };
        let of_account = |suffix| Phrase::joined("", vec![name()], "", suffix);
        let same_depth = |at: usize| self.words(node.args[at], depth, is_full);
        let inner = |term: Term| match depth {
            0 if !is_full => Phrase::word(Phrase::OMITTED),
            0 if !self.terms[term].args.is_empty() => {
                self.or_variable(term, Phrase::word(Phrase::OMITTED))
            }
            _ if is_full => self.phrase(term, depth.saturating_sub(1)),
            _ => self.words(term, depth - 1, false),
        };
        let arg = |at: usize| inner(node.args[at]);
        let joined = |open, skip: usize, separator, close| {
            let items = node.values().skip(skip).take(MAX_ITEMS).map(inner);
            let is_cut = node.values().count() > skip + MAX_ITEMS || node.kind == Kind::Many;
            let more = (is_full && is_cut).then(|| Phrase::word(Phrase::OMITTED));
            Phrase::joined(open, items.chain(more).collect(), separator, close)
        };
        let pair =
            |first, separator, second| Phrase::joined("", vec![first, second], separator, "");
        let label = |name: &Name| Phrase::Label(name.clone());
        match &node.kind {
            Kind::Opaque | Kind::Unknown(_) | Kind::Slot(_) | Kind::Callable(_) => {
                Phrase::word("_")
            }
            Kind::Bool(value) => Phrase::word(value.to_smolstr()),
            Kind::Int(value) => Phrase::word(value.to_smolstr()),
            Kind::Text(text) => Phrase::word(format_smolstr!("{text:?}")),
            Kind::Constant(word) | Kind::Sysvar(word) => Phrase::word(word.clone()),
            Kind::Arg(name) => label(name),
            Kind::ProgramId => Phrase::word("program_id"),
            Kind::Info(_) | Kind::View(..) => name(),
            Kind::Stored(.., calls) => after_calls(name(), (*calls).into()),
            Kind::Accounts { .. } => Phrase::word("accounts"),
            Kind::Key(_) => of_account(".key()"),
            Kind::Owner(_) => of_account(".owner()"),
            Kind::Balance(_) | Kind::Lamports(_) => {
                let calls = node.args.first().and_then(|calls| self.terms.int(*calls));
                after_calls(of_account(".lamports()"), calls.unwrap_or_default())
            }
            Kind::Data(_) => of_account(".data"),
            // What an `Option` or a newtype holds goes by the name of the whole.
            Kind::Field(field) | Kind::Member(field) if field == "Some.0" || field == "0" => {
                same_depth(0)
            }
            // A field of an instruction's variant has only a number.
            Kind::Field(field)
                if is_full
                    && field.ends_with(|last: char| last.is_ascii_digit())
                    && self.terms.is_argument(term)
                    && let Some(name) = self.variables.get(&term) =>
            {
                label(name)
            }
            // An element that was changed is kept under the id of its position.
            Kind::Field(field) | Kind::Member(field) if field.starts_with('[') => {
                Phrase::joined("", vec![same_depth(0), Phrase::word("_")], "[", "]")
            }
            Kind::Field(field) | Kind::Member(field) => {
                // A variant's field is kept as `Variant.field`.
                let field = field.rsplit('.').next().unwrap_or(field).into();
                match self.terms.stored_field(node.args[0]) {
                    Some(stored) => {
                        pair(same_depth(0), ".", Phrase::Field { ty: stored.id.0, name: field })
                    }
                    None if self.terms[node.args[0]].accounts.is_empty()
                        && !self.terms.is_argument(term) =>
                    {
                        pair(same_depth(0), ".", Phrase::Word(field))
                    }
                    None => pair(same_depth(0), ".", Phrase::Label(field)),
                }
            }
            Kind::Index | Kind::Element => {
                Phrase::joined("", vec![same_depth(0), arg(1)], "[", "]")
            }
            Kind::Slice => {
                Phrase::joined("", vec![same_depth(0), pair(arg(1), "..", arg(2))], "[", "]")
            }
            Kind::Record(_) if node.args[0] != Term::OPAQUE => same_depth(0),
            Kind::Record(tag)
                if !tag.contains("::")
                    && let Some(inner) = self.terms.entry(term, "0") =>
            {
                self.words(inner, depth, is_full)
            }
            Kind::Record(tag) if node.args.len() == 1 => label(tag),
            Kind::Record(tag) => pair(label(tag), " ", joined("{ ", 1, ", ", " }")),
            Kind::Entry(field) if field.starts_with('[') => same_depth(0),
            Kind::Entry(field) => pair(label(field), ": ", same_depth(0)),
            Kind::List | Kind::Many => joined("[", 0, ", ", "]"),
            Kind::Choice => {
                let distinct: IndexSet<_> = node.values().take(MAX_ITEMS).map(inner).collect();
                match distinct.len() {
                    1 => distinct[0].clone(),
                    _ => Phrase::joined("(", distinct.into_iter().collect(), " or ", ")"),
                }
            }
            Kind::Cast(ty) if ty.is_empty() => same_depth(0),
            Kind::Op(operator) => joined("(", 0, symbol(*operator), ")"),
            Kind::Cast(ty) => pair(same_depth(0), Phrase::AS, Phrase::word(ty.clone())),
            Kind::Call(function) => pair(label(function), "", joined("(", 0, ", ", ")")),
            Kind::Pda if is_full && node.args[2] != Term::PROGRAM_ID => {
                Phrase::joined("pda(", vec![same_depth(0), arg(1), same_depth(2)], ", ", ")")
            }
            Kind::Pda => Phrase::joined("pda(", vec![same_depth(0), arg(1)], ", ", ")"),
            Kind::Bump => Phrase::word("canonical bump"),
            Kind::Signer(_) => of_account(".is_signer"),
            Kind::Writable(_) => of_account(".is_writable"),
            Kind::Typed(_) => of_account(" has its type's tag"),
            Kind::Fresh(_) => of_account(" is new"),
            Kind::Eq => joined("", 0, Phrase::EQUALS, ""),
            Kind::Lt => joined("", 0, " < ", ""),
            Kind::Is(tag) => pair(arg(0), " is ", label(tag)),
            Kind::Not => Phrase::joined("!(", vec![same_depth(0)], "", ")"),
            Kind::And | Kind::Then => joined("(", 0, " && ", ")"),
            Kind::Or => joined("(", 0, " || ", ")"),
        }
    }
}

fn symbol(operator: Operator) -> &'static str {
    match operator {
        Operator::Add => " + ",
        Operator::Sub => " - ",
        Operator::Mul => " * ",
        Operator::Div => " / ",
        Operator::Rem => " % ",
        Operator::Shl => " << ",
        Operator::Shr => " >> ",
        _ => " & ",
    }
}

impl Instruction {
    /// An event on one line, for the trace log.
    pub(crate) fn describe_event(&self, event: &Event) -> String {
        let (text, name) = (
            |term: &Term| self.describe(*term, 5),
            |account: &AccountId| &self.account(*account).name,
        );
        let list = |terms: &[Term]| terms.iter().map(text).collect::<Vec<_>>().join(", ");
        match &event.action {
            Action::Write { account, field, value, .. } => {
                format!("write {}.{field} = {}", name(account), text(value))
            }
            Action::SetLamports { account, value } => {
                format!("lamports of {} = {}", name(account), text(value))
            }
            Action::Call(call) => {
                let roles: Vec<_> = call
                    .roles
                    .iter()
                    .map(|(role, term)| format!("{role}: {}", text(term)))
                    .collect();
                format!(
                    "call {} {}({}) signed by [{}]",
                    text(&call.program),
                    call.operation,
                    roles.join(", "),
                    list(&call.signers)
                )
            }
            Action::Decode { account, ty } => format!("decode {} as {ty}", name(account)),
            Action::Release { account } => format!("release {}", name(account)),
            Action::Test { condition } => format!("test {}", text(condition)),
            Action::Consult { condition } => format!("consult {}", text(condition)),
            Action::Demand { condition, holds } => format!("demand {}: {holds}", text(condition)),
            Action::Derive { address } => format!("derive {}", text(address)),
            Action::Compute { result, ty, overflow } => {
                format!("compute {} in {ty}, {overflow:?}", text(result))
            }
            Action::StaleRead { value, .. } => format!("stale {}", text(value)),
            Action::Note { name, inputs } => format!("note {name}({})", list(inputs)),
            Action::Gap { name, inputs } => format!("gap {name}({})", list(inputs)),
        }
    }
}
