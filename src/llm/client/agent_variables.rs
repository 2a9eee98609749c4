//! Which variables of the environment belong to a coding agent.

use secrecy::SecretString;

use super::Runner;

/// The keys that agents are started with.
pub(crate) fn agent_keys() -> impl Iterator<Item = SecretString> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let keys = variables.filter(|(name, _)| {
        Runner::AGENTS.iter().any(|runner| is_own(*runner, name))
            && ["_KEY", "_TOKEN"].iter().any(|end| name.ends_with(end))
    });
    keys.map(|(_, value)| value.into())
}

pub(super) fn is_own(runner: Runner, variable: &str) -> bool {
    let prefixes: &[_] = match runner {
        Runner::Builtin => &[],
        Runner::Codex => &["CODEX_", "OPENAI_"],
        Runner::Claude => &["CLAUDE_", "ANTHROPIC_"],
        Runner::Dsh => &["DSH_", "DEEPSEEK_"],
    };
    prefixes.iter().any(|prefix| variable.starts_with(prefix))
}
