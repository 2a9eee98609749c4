use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Barrier;

use super::artifact::Artifacts;
use super::*;
use crate::audit::analyzers::Analysis;
use crate::base::finding::{Evidence, Finding, Severity, Stance, Verdict};
use crate::base::status::{Outcome, Status};
use crate::input::workspace::from_texts;

enum Scripted {
    Claims(&'static str, Vec<Finding>),
    WaitsFor(Arc<Barrier>),
    Errs,
    Panics,
}

#[async_trait]
impl Analyzer for Scripted {
    fn name(&self) -> &'static str {
        if let Self::Claims(name, _) = self { name } else { "scripted" }
    }

    async fn analyze(&self, _: Arc<Sources>, _: Progress) -> Result<Analysis> {
        let name = self.name().to_owned();
        let findings = match self {
            Self::Claims(_, claims) => claims.clone(),
            Self::WaitsFor(barrier) => {
                barrier.wait().await;
                Vec::new()
            }
            Self::Errs => anyhow::bail!("no licence"),
            Self::Panics => panic!("on purpose"),
        };
        let findings =
            findings.into_iter().map(|claim| Finding { analyzer: name.clone(), ..claim }).collect();
        let status =
            Status { name, outcome: Outcome::Ok, detail: String::new(), losses: Vec::new() };
        Ok(Analysis {
            mistake: None,
            policies: Vec::new(),
            status,
            programs: Vec::new(),
            maps: Vec::new(),
            all_evidence: Vec::new(),
            summaries: Vec::new(),
            deployment: None,
            browsing: None,
            campaign: None,
            findings,
        })
    }
}

async fn outputs_of(analyzers: impl IntoIterator<Item = Scripted>) -> Artifacts {
    let folder = tempfile::tempdir().unwrap();
    let request = Request { source: Some(folder.path().to_owned()), ..Request::default() };
    let analyzers = analyzers.into_iter().map(|analyzer| Arc::new(analyzer) as _).collect();
    let graph = plan_with(request, analyzers);
    let outputs = graph.run(&(Arc::new(|_: &str| {}) as Progress)).await.unwrap();
    graph.artifacts(outputs.iter().enumerate()).await.unwrap()
}

async fn report_of(analyzers: impl IntoIterator<Item = Scripted>) -> Report {
    outputs_of(analyzers).await.report().unwrap().clone()
}

fn claim(line: u32, instruction: &str, stances: &[Stance]) -> Finding {
    let evidence = stances.iter().map(|&stance| Evidence {
        source: "test".into(),
        stance,
        detail: String::new(),
    });
    Finding {
        instruction: Some(instruction.into()),
        evidence: evidence.collect(),
        ..Finding::example("lib.rs", line)
    }
}

#[tokio::test]
async fn analyzers_run_at_the_same_time() {
    let barrier = Arc::new(Barrier::new(2));
    let run = report_of([Scripted::WaitsFor(barrier.clone()), Scripted::WaitsFor(barrier)]);
    assert!(tokio::time::timeout(Duration::from_secs(20), run).await.is_ok());
}

#[tokio::test]
async fn a_failing_analyzer_costs_only_itself() {
    let working = Scripted::Claims("engine", vec![claim(1, "a", &[Stance::Supports])]);
    let report = report_of([Scripted::Panics, Scripted::Errs, working]).await;
    let outcomes: Vec<_> = report.analyzers.iter().map(|status| status.outcome).collect();
    assert_eq!(outcomes, [Outcome::Failed, Outcome::Failed, Outcome::Ok, Outcome::Skipped]);
    assert!(report.warnings()[1].contains("no licence"));
    assert_eq!(report.findings[0].verdict, Verdict::Supported);
}

#[tokio::test]
async fn one_proven_route_to_a_fault_is_enough() {
    let claims = vec![
        claim(1, "a", &[Stance::Supports, Stance::Doubts]),
        claim(1, "b", &[Stance::Supports]),
    ];
    let report = report_of([Scripted::Claims("engine", claims)]).await;
    let [finding] = &report.findings[..] else { panic!("{:?}", report.findings) };
    assert_eq!((finding.verdict, finding.instruction.as_deref()), (Verdict::Supported, Some("b")));
    assert_eq!(finding.also_in, ["a"]);
}

#[tokio::test]
async fn another_source_can_doubt_or_refute() {
    for (stance, verdict) in
        [(Stance::Doubts, Verdict::Unresolved), (Stance::Refutes, Verdict::Refuted)]
    {
        let first = Scripted::Claims("engine", vec![claim(1, "a", &[Stance::Supports])]);
        let report =
            report_of([first, Scripted::Claims("other", vec![claim(1, "a", &[stance])])]).await;
        assert_eq!(
            report.findings.iter().map(|found| found.verdict).collect::<Vec<_>>(),
            [verdict]
        );
    }
}

#[tokio::test]
async fn numbering_follows_verdict_then_severity_then_place() {
    let mut claims = vec![
        claim(1, "lead", &[Stance::Supports, Stance::Doubts]),
        Finding { severity: Severity::Low, ..claim(2, "slight", &[Stance::Supports]) },
        claim(4, "later", &[Stance::Supports]),
        claim(3, "earlier", &[Stance::Supports]),
    ];
    for _ in 0..2 {
        claims.reverse();
        let report = report_of([Scripted::Claims("engine", claims.clone())]).await;
        let order =
            report.findings.into_iter().map(|found| found.id + " " + &found.instruction.unwrap());
        assert_eq!(
            order.collect::<Vec<_>>(),
            ["ARES-001 earlier", "ARES-002 later", "ARES-003 slight", "ARES-004 lead"]
        );
    }
}

#[test]
fn a_fault_in_a_part_that_was_not_asked_for_is_left_out() {
    let mut sources = from_texts(&[("asked.rs", ""), ("other.rs", "")]);
    sources.files[1].in_scope = false;
    let claims = ["asked.rs", "other.rs", "../dependency.rs"].map(|file| Finding::example(file, 1));
    let kept = merge::merge(claims.into_iter(), &sources).into_iter();
    assert_eq!(
        kept.map(|found| found.location.unwrap().file).collect::<Vec<_>>(),
        ["../dependency.rs", "asked.rs"]
    );
}

#[tokio::test]
async fn every_output_survives_storage_and_another_version_is_refused() {
    let outputs =
        outputs_of([Scripted::Claims("engine", vec![Finding::example("lib.rs", 1)])]).await;
    let stored = serde_json::to_string(&outputs).unwrap();
    let restored: Artifacts = serde_json::from_str(&stored).unwrap();
    assert_eq!(format!("{restored:?}"), format!("{outputs:?}"));
    assert!(serde_json::from_str::<Artifacts>(&stored.replace("report/1", "report/2")).is_err());
}

#[tokio::test]
async fn a_phase_waits_only_for_its_own_inputs() {
    let mut schedule = schedule::Schedule::default();
    let (slow, quick) = (schedule.add(&[]), schedule.add(&[]));
    let after_quick = schedule.add(&[quick]);
    schedule.add(&[after_quick, slow]);
    let both = &Barrier::new(2);
    let run = schedule.run(|phase, inputs: Vec<String>| async move {
        if phase == slow || phase == after_quick {
            both.wait().await;
        }
        anyhow::Ok(format!("{phase}({})", inputs.concat()))
    });
    let outputs = tokio::time::timeout(Duration::from_secs(20), run).await.unwrap().unwrap();
    assert_eq!(outputs, ["0()", "1()", "2(1())", "3(0()2(1()))"]);
}
