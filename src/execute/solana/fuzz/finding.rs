//! A harm as a finding, or as the proof of one that the engine has.

use super::harm::{Harm, Kind};
use super::knowledge::{Knowledge, is_of_identity};
use crate::analysis::rules::Found;
use crate::base::campaign::NAME;
use crate::base::finding::{
    Class, Evidence, Finding, Level, Location, Reproduced, Reproduction, Stance, fingerprint,
};
use crate::base::source::Sources;
use crate::execute::solana::chain::history::Moment;
use crate::execute::solana::player::Player;
use crate::execute::solana::shown::{ExpectedEffect, Run, Trial, record};

impl Harm {
    /// Whether it is what a result of the engine's warns of, in the instruction that it names.
    pub(super) fn shows(&self, knowledge: &Knowledge, finding: &Finding) -> bool {
        use Class::*;
        let stage = knowledge.stage;
        let is_named = |at: usize| {
            finding.program.as_deref() == Some(stage.program_of(at).name())
                && finding.instruction.iter().chain(&finding.also_in).any(|it| it == stage.name(at))
        };
        let exit = self.refused.as_ref().and_then(|it| it.0.call.instruction);
        let mut steps = self.history.attack().filter_map(|it| it.step.call.instruction).chain(exit);
        let is_involved = is_named(self.culprit) || steps.any(is_named);
        match (self.kind, finding.class, &self.mixup) {
            (Kind::Policy(at), class, _) => {
                class == PolicyViolation
                    && is_named(self.culprit)
                    && finding.title == knowledge.watchlist.policies[at].title()
            }
            (_, class, Some(mixup)) => {
                is_named(self.culprit)
                    && (class == mixup.class
                        || matches!(class, UnvalidatedRemainingAccounts | PdaSeedCollision))
            }
            (Kind::Overwrite, class, _) => is_named(self.culprit) && is_of_identity(class),
            (Kind::Loss, class, _) => {
                is_involved && matches!(class, LockedFunds | DenialOfService | UnboundedParameter)
            }
            (Kind::Books, class, _) => {
                is_named(self.culprit)
                    && matches!(
                        class,
                        BrokenAccounting | MissingStateUpdate | StaleAfterCpi | UnsafeCast
                    )
            }
            (Kind::Gain | Kind::Repeat, class, _) => {
                is_involved
                    && matches!(
                        class,
                        Replay
                            | MissingStateUpdate
                            | BrokenAccounting
                            | CloseRevival
                            | Reinitialization
                            | RoundingDirection
                            | PrecisionLoss
                            | IneffectiveGuard
                            | MissingSigner
                            | BusinessLogic
                    )
            }
        }
    }

    pub(super) fn finding(
        &self,
        knowledge: &Knowledge,
        claims: &[Vec<Found>],
        sources: &Sources,
    ) -> Finding {
        let stage = knowledge.stage;
        let (program, facts) = stage.instructions[self.culprit];
        let (name, program_name) = (stage.name(self.culprit), stage.programs[program].name());
        let (class, title, fix) = match self.kind {
            Kind::Gain => (
                Class::BusinessLogic,
                format!("An outsider gains at others' cost through `{name}`"),
                "Add the check or the update that should have stopped the last steps.",
            ),
            Kind::Repeat => (
                Class::Replay,
                format!("`{name}` can be repeated for gain"),
                "Record what was paid, or round in the program's favour.",
            ),
            Kind::Overwrite => (
                Class::AccountDataMismatch,
                format!("An outsider changes another's record through `{name}`"),
                "Demand the signature of the key that the record names.",
            ),
            Kind::Loss => (
                Class::LockedFunds,
                format!("An outsider keeps users from their funds through `{name}`"),
                "Let the exit succeed whatever others have done, or refuse the outsider's step.",
            ),
            Kind::Books => (
                Class::BrokenAccounting,
                format!("`{name}` leaves the books wrong"),
                "Change the total by what the call really moves.",
            ),
            Kind::Policy(at) => (
                Class::PolicyViolation,
                knowledge.watchlist.policies[at].title(),
                "Add the check or the step that the policy asks for.",
            ),
        };
        let (impact, likelihood) = match self.kind {
            Kind::Policy(at) => knowledge.watchlist.policies[at].severity.levels(),
            Kind::Loss | Kind::Books => (Level::High, Level::Medium),
            _ => (Level::High, Level::High),
        };
        let role = self
            .mixup
            .as_ref()
            .and_then(|it| Some((it, facts.instruction.account(it.role.account?))));
        let class = role.map_or(class, |it| it.0.class);
        let subject =
            if class == Class::PolicyViolation { &title } else { role.map_or("", |it| &it.1.name) };
        let own = Finding {
            fingerprint: fingerprint(class, program_name, subject, name),
            instruction: Some(name.to_owned()),
            location: Some(Location::of(
                sources,
                role.map_or(facts.instruction.span, |it| it.1.span),
            )),
            fix: role.map_or(fix.to_owned(), |(it, _)| {
                format!("Refuse the call if `{}` {}.", it.role.name, it.flaw)
            }),
            ..Finding::unplaced(NAME, class, Some(program_name.to_owned()), subject, title.clone())
        };
        // The engine's place and name for the fault are kept, so that decisions on it still apply.
        let is_open = |it: &&Finding| it.evidence.iter().all(|it| it.stance != Stance::Refutes);
        let known = claims[program]
            .iter()
            .map(|it| &it.0)
            .filter(is_open)
            .find(|it| self.shows(knowledge, it));
        let detail = "the binary did this in the VM, from an empty chain".to_owned();
        Finding {
            analyzer: NAME.to_owned(),
            confidence: Level::High,
            description: self.words.clone(),
            evidence: vec![Evidence { source: NAME.to_owned(), stance: Stance::Supports, detail }],
            ..known.cloned().unwrap_or(own)
        }
        .graded(impact, likelihood)
    }

    /// Runs the steps once more, in a VM of their own. `None` if they do not all succeed again.
    pub(super) fn reproduction(
        &self,
        knowledge: &Knowledge,
        finding: &Finding,
    ) -> Option<Reproduction> {
        let (stage, length) = (knowledge.stage, self.history.moments.len());
        let mut runner = Player::new(stage).runner;
        let mut history = self.history.edited(&mut runner, 0, |_, it| Some(it.step.clone()));
        (history.moments.len() == length).then_some(())?;
        let refused =
            self.refused.as_ref().map(|(step, _)| (step, runner.run(history.world(), step)));
        let changed = match refused.filter(|it| !it.1.is_ok()) {
            Some((step, ran)) => {
                Run { step: step.clone(), ran, sign: Some(ExpectedEffect::Refused) }
            }
            None => {
                let last = history.moments.pop()?;
                Run {
                    step: last.step.clone(),
                    ran: runner.run(history.world(), &last.step),
                    sign: Some(end_of(&last)),
                }
            }
        };
        let (outcome, detail) = (Reproduced::Reproduced, self.words.clone());
        let trial = Trial {
            outcome,
            detail,
            history,
            control: None,
            changed: Some(changed),
            is_repeat: false,
        };
        Some(record::reproduction(stage, stage.program_of(self.culprit), finding, &trial))
    }
}

/// All that the step changed.
fn end_of(Moment { step, ran, .. }: &Moment) -> ExpectedEffect {
    let changed = step.call.addresses().filter(|it| ran.before.get(*it) != ran.after.get(*it));
    ExpectedEffect::Ends(
        changed.map(|it| (it, ran.after.get(it).cloned().unwrap_or_default())).collect(),
    )
}
