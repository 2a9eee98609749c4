//! The names of ares's own variables, so that a slip in one does not pass unseen.

const PREFIX: &str = "ARES_";
const HOME: &str = "ARES_HOME";

const SETTINGS: &[&str] = &[
    "ARES_ACCOUNT",
    "ARES_BWRAP_BIN",
    "ARES_CLAUDE_BIN",
    "ARES_CODEX_BIN",
    "ARES_DATABASE_URL",
    "ARES_DSH_BIN",
    "ARES_FAIL_ON",
    "ARES_FORGE_BIN",
    "ARES_HOME",
    "ARES_KEEP_AUDITS",
    "ARES_LLM",
    "ARES_LLM_API",
    "ARES_LLM_CONCURRENCY",
    "ARES_LLM_FALLBACK_MODELS",
    "ARES_LLM_MAX_TOKENS",
    "ARES_LLM_MAX_USD",
    "ARES_LLM_PRICE",
    "ARES_LLM_RETENTION",
    "ARES_LOG_LEVEL",
    "ARES_MAX_ACTIVE_AUDITS",
    "ARES_MAX_ITERATIONS",
    "ARES_MAX_STORAGE_MIB",
    "ARES_MAX_UPLOAD_MIB",
    "ARES_OBJECTS_URL",
    "ARES_PROMPTS_DIR",
    "ARES_PROMPT_BUDGET_CHARS",
    "ARES_RUNNER_TIMEOUT_MS",
    "ARES_SANDBOX_MEMORY_MIB",
    "ARES_SANDBOX_READ",
    "ARES_SANDBOX_TIMEOUT_MS",
    "ARES_SEARCH_PRICE",
    "ARES_SHARE_SOURCE",
    "ARES_SLITHER_BIN",
    "ARES_SOURCE_BUDGET_CHARS",
    "ARES_USER",
    "ARES_VERIFIER_URL",
    "ARES_WORKER_SLOTS",
];

/// The tests and CI read these, and pass them on to the ares that they start.
const OF_TESTS: &[&str] = &[
    "ARES_BIN",
    "ARES_BUILDS",
    "ARES_FIXTURE",
    "ARES_FUZZ_ROUNDS",
    "ARES_LEAN_BIN",
    "ARES_PROGRAMS",
    "ARES_SAMPLE",
    "ARES_SEED",
    "ARES_TEST_KILLS",
    "ARES_TEST_POSTGRES",
];

/// A warning for each variable that looks like a setting and has no effect. None shows a value.
pub(super) fn warnings<'n>(of_env_file: impl Iterator<Item = &'n String>) -> Vec<String> {
    let of_environment = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let mut warnings: Vec<_> =
        of_environment.filter_map(|name| misspelt(&name, "the environment")).collect();
    warnings.extend(of_env_file.filter_map(|name| match name.as_str() {
        HOME => Some(format!("{HOME} in the env file is ignored; set it in the environment")),
        _ => misspelt(name, "the env file"),
    }));
    warnings.sort();
    warnings
}

fn misspelt(name: &str, place: &str) -> Option<String> {
    let plain = name.to_uppercase();
    let is_near = |known: &&str| {
        known.len().abs_diff(plain.len()) <= 1 && strsim::osa_distance(known, &plain) <= 1
    };
    let is_meant = plain.starts_with(PREFIX) || SETTINGS.iter().any(is_near);
    if !is_meant || SETTINGS.contains(&name) || OF_TESTS.contains(&name) {
        return None;
    }
    let likeness = |known: &&&str| {
        strsim::sorensen_dice(known, &plain) + strsim::normalized_damerau_levenshtein(known, &plain)
    };
    let nearest = SETTINGS.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    Some(format!("{name} in {place} is no setting, and is ignored; the nearest is {nearest}"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use regex::Regex;
    use walkdir::WalkDir;

    use super::*;

    /// The names in these files and folders, but for this file.
    fn named_in(places: &[&str]) -> BTreeSet<String> {
        let name = Regex::new(r"\bARES_[A-Z][A-Z_]*").unwrap();
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let entries = places.iter().flat_map(|place| WalkDir::new(root.join(place)));
        let files = entries.map(|it| it.unwrap().into_path()).filter(|it| !it.ends_with(file!()));
        let texts: String = files.filter_map(|file| std::fs::read_to_string(file).ok()).collect();
        name.find_iter(&texts).map(|found| found.as_str().to_owned()).collect()
    }

    #[test]
    fn the_list_agrees_with_the_code_and_the_docs() {
        let set = |names: &[&str]| names.iter().map(|it| (*it).to_owned()).collect::<BTreeSet<_>>();
        let (settings, of_tests) = (set(SETTINGS), set(OF_TESTS));
        let mut read = &named_in(&["src"]) - &of_tests;
        read.extend(crate::llm::client::Runner::AGENTS.iter().map(|runner| runner.variable()));
        assert_eq!(read, settings);
        assert_eq!(named_in(&[".env.example"]), settings);
        let elsewhere = named_in(&["docs", "README.md", "deploy", ".ci", ".github", "action.yml"]);
        assert_eq!(&(&elsewhere - &settings) - &of_tests, BTreeSet::new());
    }
}
