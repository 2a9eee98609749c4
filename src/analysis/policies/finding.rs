//! Words a broken policy as a finding.

use super::breach::Breach;
use crate::analysis::engine::derive::InstructionFacts;
use crate::analysis::engine::facts::Event;
use crate::base::finding::{
    Class, Evidence, Finding, Level, Location, Related, Stance, fingerprint,
};
use crate::base::policy::{Config, Policy};
use crate::base::source::Sources;

pub(super) fn title(name: &str) -> String {
    format!("The policy \"{name}\" is broken")
}

pub(super) fn of(
    policy: &Policy,
    breach: &Breach,
    (program, facts): (&str, &InstructionFacts),
    sources: &Sources,
) -> Finding {
    let (instruction, name) = (facts.instruction, &policy.name.text);
    let (function, span) =
        breach.event.map_or(("", instruction.span), |it| instruction.home_of(it));
    let branches = breach.branches.iter().map(|(test, condition, holds)| {
        (
            instruction.home_of(test).1,
            format!("`{}` is {holds} here", instruction.phrase(*condition, 2).without_casts()),
        )
    });
    let calls = |event: &Event| {
        let inner = instruction.calls_to(event).into_iter().filter(|step| step.caller.is_some());
        inner
            .map(|step| (step.site, format!("`{}` is called here", step.function)))
            .collect::<Vec<_>>()
    };
    let start = (instruction.span, format!("a call of `{}` starts here", instruction.name));
    let path = [start].into_iter().chain(branches).chain(breach.event.into_iter().flat_map(calls));
    let related = path.filter(|it| it.0 != span);
    let example = match &breach.example[..] {
        [] => String::new(),
        values => format!(" One such call has {}.", values.join(", ")),
    };
    let (impact, likelihood) = policy.severity.levels();
    let title = title(name);
    let role = if function.is_empty() { &instruction.name } else { function };
    Finding {
        fingerprint: fingerprint(Class::PolicyViolation, program, name, role),
        confidence: Level::High,
        instruction: Some(instruction.name.clone()),
        routes: [(instruction.name.clone(), Vec::new())].into(),
        location: Some(Location::of(sources, span)),
        related: related
            .map(|(span, note)| Related { location: Location::of(sources, span), note })
            .collect(),
        description: format!(
            "In `{}`, {}.{example}",
            instruction.name,
            breach.what.replacen("it ", "a call ", 1)
        ),
        fix: format!(
            "Add the check or the step that the policy asks for. If the design has changed, \
             change the policy in `{}`.",
            Config::FILE_NAME
        ),
        evidence: vec![Evidence {
            source: "engine".to_owned(),
            stance: Stance::Supports,
            detail: "a successful call meets every guard on this path, and not the policy"
                .to_owned(),
        }],
        ..Finding::unplaced("engine", Class::PolicyViolation, Some(program.to_owned()), name, title)
    }
    .graded(impact, likelihood)
}
