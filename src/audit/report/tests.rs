use clap::ValueEnum;
use serde_json::Value;

use super::*;
use crate::audit::analyzers::Handler;
use crate::base::finding::{Evidence, Location, Related, Severity, Stance};
use crate::base::status::Outcome;
use crate::input::workspace::from_texts;

const CODE: &str = "\
struct Withdraw<'info> {
    pub admin: AccountInfo<'info>,
    pub payee: AccountInfo<'info>,
}
fn withdraw() { transfer(vault, payee) }
";

fn supported(file: &str, line: u32) -> Finding {
    Finding { verdict: Verdict::Supported, ..Finding::example(file, line) }
}

/// A finding, a lead, a gap, an unreached handler and a loss.
fn report() -> Report {
    let file = "src/lib.rs".to_owned();
    let effect = Location { file: file.clone(), line: 5, column: 17, end_line: 5, end_column: 39 };
    let related = vec![Related { location: effect, note: "the tokens leave here".into() }];
    let mut lead = Finding { severity: Severity::High, ..Finding::example(&file, 3) };
    lead.title = "`payee` may be anyone".into();
    lead.evidence.push(Evidence {
        source: "engine".into(),
        stance: Stance::Doubts,
        detail: "`guard::check` was not followed".into(),
    });
    let handler = |name: &str, gaps| Handler {
        name: name.into(),
        file: file.clone(),
        line: 5,
        gaps,
        built: None,
    };
    let program = ProgramCoverage {
        address: None,
        name: "vault".into(),
        path: ".".into(),
        framework: "anchor".into(),
        instructions: 1,
        files: 1,
        lines: 5,
        features: vec!["mainnet".into()],
        libraries: vec!["guards 1.2.0".into()],
        handlers: vec![handler("withdraw", vec!["guard::check".into()])],
        unreached: vec![handler("migrate", Vec::new())],
    };
    let loss =
        Loss { path: "src/state.rs".into(), line: Some(7), reason: "it does not parse".into() };
    let status = Status {
        name: "engine".into(),
        outcome: Outcome::Degraded,
        detail: "1 part not analysed".into(),
        losses: vec![loss],
    };
    let analysis = Analysis {
        mistake: None,
        policies: Vec::new(),
        status,
        programs: vec![program],
        maps: Vec::new(),
        all_evidence: Vec::new(),
        summaries: Vec::new(),
        deployment: None,
        browsing: None,
        campaign: None,
        findings: Vec::new(),
    };
    let findings = vec![lead, Finding { related, ..supported(&file, 2) }];
    Report::new(
        "programs/my vault".into(),
        [&analysis].into_iter(),
        Screened { shown: findings, ..Screened::default() },
    )
}

fn render(report: &Report, format: Format, code: &str, leads: bool) -> String {
    let text = report.render(format, &from_texts(&[("src/lib.rs", code)]), leads).unwrap();
    anstream::adapter::strip_str(&text).to_string().replace(env!("CARGO_PKG_VERSION"), "VERSION")
}

#[test]
fn text() {
    insta::assert_snapshot!(render(&report(), Format::Text, CODE, true));
}

#[test]
fn markdown() {
    insta::assert_snapshot!(render(&report(), Format::Markdown, CODE, true));
}

#[test]
fn json() {
    insta::assert_snapshot!(render(&report(), Format::Json, CODE, false));
}

#[test]
fn sarif() {
    let mut sarif: Value =
        serde_json::from_str(&render(&report(), Format::Sarif, CODE, false)).unwrap();
    // The rule's own words are not a matter of rendering.
    let rule = &mut sarif["runs"][0]["tool"]["driver"]["rules"][0];
    for text in ["/shortDescription/text", "/fullDescription/text", "/help/markdown"] {
        assert_ne!(rule.pointer_mut(text).unwrap().take(), "");
    }
    insta::assert_snapshot!(format!("{sarif:#}"));
}

#[test]
fn leads_are_counted_but_hidden_by_default() {
    for format in [Format::Text, Format::Markdown] {
        let text = render(&report(), format, CODE, false);
        assert!(text.contains("1 lead") && !text.contains("may be anyone"), "{text}");
    }
}

#[test]
fn no_format_passes_on_control_or_bidi_characters() {
    let hostile = "a\u{1b}]0;x\u{7}\u{9b}\u{202e}\u{2066}\rb";
    let mut report = report();
    let finding = &mut report.findings[0];
    for text in [
        &mut finding.title,
        &mut finding.fix,
        &mut finding.related[0].note,
        &mut report.programs[0].name,
        &mut report.analyzers[0].losses[0].path,
    ] {
        *text = hostile.to_owned();
    }
    let sources = from_texts(&[("src/lib.rs", CODE.replace("admin", hostile))]);
    for format in Format::value_variants() {
        let text = report.render(*format, &sources, true).unwrap();
        assert!(
            !text.contains("\u{1b}]")
                && !text.contains(['\u{7}', '\u{9b}', '\u{202e}', '\u{2066}', '\r']),
            "{format:?}"
        );
    }
}

#[test]
fn the_targets_text_cannot_become_markdown() {
    let mut report = report();
    report.findings[0].title = "![x](http://x.test) <img> | `a|b`".into();
    report.programs[0].name = "`<b>\n# heading".into();
    let text = render(&report, Format::Markdown, &CODE.replace("admin", "````"), false);
    assert!(text.contains(r"| !\[x\](http\://x.test) \<img\> \| `a\|b` |"), "{text}");
    assert!(text.contains(r"### `` `<b>\n# heading ``") && text.contains("`````rust"), "{text}");
}

#[test]
fn a_long_line_is_cut_around_the_mark() {
    let code = format!("{0}admin{0}", "é".repeat(50_000));
    let mut report = report();
    report.findings = vec![supported("src/lib.rs", 1)];
    let location = report.findings[0].location.as_mut().unwrap();
    (location.column, location.end_column) = (50_001, 50_006);
    for format in [Format::Text, Format::Markdown] {
        let text = render(&report, format, &code, false);
        assert!(text.contains("éadminé") && text.len() < 5_000, "{text}");
    }
}

#[test]
fn a_finding_needs_no_file_or_instruction() {
    let mut report = report();
    let unplaced = Finding { location: None, instruction: None, ..supported("", 1) };
    report.findings = vec![unplaced, supported("Cargo.lock", 9), supported("src/lib.rs", 99)];
    for format in Format::value_variants() {
        assert!(render(&report, *format, CODE, false).matches("without signing").count() >= 3);
    }
    assert!(render(&report, Format::Sarif, CODE, false).contains("my%20vault/Cargo.toml"));
}
