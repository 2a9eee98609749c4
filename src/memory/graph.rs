//! What documents and audits put into the graph, and the walk that finds it again.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use async_trait::async_trait;
use indexmap::IndexSet;
use strum::IntoEnumIterator;

use super::likeness::{Stems, stems};
use super::recall::Retriever;
use crate::analysis::access::InstructionSummary;
use crate::base::finding::{Class, Finding};
use crate::base::text::digest;
use crate::system::store::{
    Chunk, Document, Edge, EdgeKind, Graph, Node, NodeKind, Passage, Query, Store, Subgraph,
};

const MAX_PHRASE_WORDS: usize = 5;
const MAX_QUERY_WORDS: usize = 64;
const MAX_NAMED: usize = 20;
const MAX_EDGES: usize = 60;

/// Of an edge from what is wholly about a class. A mention weighs 1, and 3 in a heading.
const WHOLLY: i64 = 20;

/// Each name of each class, as stems.
static CLASS_NAMES: LazyLock<HashMap<String, Class>> = LazyLock::new(|| {
    let names = |class: Class| class.names().map(move |name| (phrase(name), class));
    Class::iter().flat_map(names).collect()
});

/// Matches a query's words with the names of nodes, then goes one or two edges on.
pub(super) struct Walk {
    name: &'static str,
    graph: Arc<dyn Graph>,
    store: Arc<Store>,
}

impl Walk {
    pub(super) fn over(
        name: &'static str,
        graph: Arc<dyn Graph>,
        store: &Arc<Store>,
    ) -> Box<dyn Retriever> {
        Box::new(Self { name, graph, store: store.clone() })
    }
}

#[async_trait]
impl Retriever for Walk {
    fn name(&self) -> &'static str {
        self.name
    }

    fn weight(&self) -> f64 {
        0.3
    }

    async fn retrieve(&self, query: &Query, limit: usize) -> Result<Vec<Passage>> {
        let stems: Vec<_> = stems(&query.text).take(MAX_QUERY_WORDS).collect();
        let phrases: IndexSet<_> = phrases(&stems).collect();
        let phrases = Vec::from_iter(phrases);
        let mut frontier = if query.wants_audits {
            self.graph.named(&phrases, MAX_NAMED).await?
        } else {
            Vec::new()
        };
        frontier.extend(
            phrases.iter().filter_map(|it| CLASS_NAMES.get(it)).map(|class| class_id(*class)),
        );
        let (mut seen, asked) =
            (HashSet::<String>::from_iter(frontier.clone()), Stems::of(&query.text));
        let (mut cited, mut found) = (HashSet::new(), Vec::new());
        for _hop in 0..if query.wants_audits { 2 } else { 1 } {
            let mut edges = self.graph.edges_at(&frontier, MAX_EDGES).await?;
            edges.retain(|edge| query.wants_audits || edge.kind == EdgeKind::Discusses);
            let ids = edges.iter().filter_map(|edge| edge.passage.clone());
            let ids: Vec<_> = ids.filter(|id| cited.insert(id.clone())).collect();
            let mut passages = self.store.passages(&ids).await?;
            // An audit ranks them itself.
            if query.wants_audits {
                passages.sort_by_cached_key(|it| {
                    Reverse(asked.share_in(&Stems::of_passage(it)).to_bits())
                });
            }
            found.extend(passages);
            if found.len() >= limit {
                break;
            }
            let ends = edges.into_iter().flat_map(|edge| [edge.origin, edge.target]);
            frontier = ends.filter(|id| seen.insert(id.clone())).collect();
        }
        found.truncate(limit);
        Ok(found)
    }
}

impl Subgraph {
    /// `class` is what the whole document is about.
    pub(super) fn add_document(
        &mut self,
        document: &Document,
        class: Option<Class>,
        chunks: &[Chunk],
    ) {
        let id = &document.id;
        self.owners.push(id.clone());
        self.add_node(id, id, NodeKind::Document, &document.title);
        if let Some((class, first)) = class.zip(chunks.first()) {
            let class = self.add_class(class);
            return self.add_edge(id, (id, EdgeKind::Discusses, &class), Some(&first.id), WHOLLY);
        }
        for chunk in chunks {
            let mut weights = HashMap::new();
            for (text, weight) in [(&chunk.heading, 3), (&chunk.text, 1)] {
                let stems: Vec<_> = stems(text).collect();
                for class in phrases(&stems).filter_map(|phrase| CLASS_NAMES.get(&phrase)) {
                    *weights.entry(*class).or_insert(0) += weight;
                }
            }
            for (class, weight) in weights {
                let class = self.add_class(class);
                self.add_edge(
                    id,
                    (id, EdgeKind::Discusses, &class),
                    Some(&chunk.id),
                    weight.min(WHOLLY - 1),
                );
            }
        }
    }

    pub(super) fn add_instruction(&mut self, project: &str, summary: &InstructionSummary) {
        let program = self.add_program(project, &summary.program);
        let instruction = part_id(&program, NodeKind::Instruction, &summary.instruction);
        self.add_node(&instruction, &program, NodeKind::Instruction, &summary.instruction);
        self.add_edge(&program, (&program, EdgeKind::Exposes, &instruction), None, 1);
        for name in &summary.types {
            let id = part_id(&program, NodeKind::AccountType, name);
            self.add_node(&id, &program, NodeKind::AccountType, name);
            self.add_edge(&program, (&instruction, EdgeKind::Takes, &id), None, 1);
        }
    }

    /// `source` is that of its crystal. Add its instructions first.
    pub(super) fn add_finding(&mut self, project: &str, source: &str, finding: &Finding) {
        let program = self.add_program(project, finding.program.as_deref().unwrap_or_default());
        let (id, passage) = (digest(source), super::chunks::chunk_id(source, 0));
        self.add_node(&id, &program, NodeKind::Finding, &finding.fingerprint);
        let class = self.add_class(finding.class);
        self.add_edge(&program, (&id, EdgeKind::InstanceOf, &class), Some(&passage), 0);
        let names = finding.instruction.iter().chain(&finding.also_in);
        let places = names.map(|name| part_id(&program, NodeKind::Instruction, name));
        let places: Vec<_> = places.filter(|id| self.nodes.contains_key(id)).collect();
        for place in places.iter().chain(places.is_empty().then_some(&program)) {
            self.add_edge(&program, (&id, EdgeKind::FoundIn, place), Some(&passage), WHOLLY);
        }
    }

    fn add_program(&mut self, project: &str, name: &str) -> String {
        let id = part_id(project, NodeKind::Program, name);
        if !self.nodes.contains_key(&id) {
            self.owners.push(id.clone());
            self.add_node(&id, &id, NodeKind::Program, name);
        }
        id
    }

    fn add_class(&mut self, class: Class) -> String {
        let id = class_id(class);
        self.add_node(&id, "", NodeKind::Class, class.into());
        id
    }

    fn add_node(&mut self, id: &str, owner: &str, kind: NodeKind, name: &str) {
        self.nodes.entry(id.to_owned()).or_insert_with(|| Node {
            id: id.to_owned(),
            owner: owner.to_owned(),
            kind,
            name: name.to_owned(),
            words: phrase(name),
        });
    }

    fn add_edge(
        &mut self,
        owner: &str,
        (origin, kind, target): (&str, EdgeKind, &str),
        passage: Option<&str>,
        weight: i64,
    ) {
        let (owner, origin, target) = (owner.to_owned(), origin.to_owned(), target.to_owned());
        self.edges.insert(Edge {
            owner,
            kind,
            origin,
            target,
            passage: passage.map(str::to_owned),
            weight,
        });
    }
}

fn class_id(class: Class) -> String {
    digest(&format!("ares:class/{class}"))
}

fn part_id(whole: &str, kind: NodeKind, name: &str) -> String {
    digest(&format!("{whole}/{}/{name}", <&str>::from(kind)))
}

fn phrase(name: &str) -> String {
    stems(name).take(MAX_PHRASE_WORDS).collect::<Vec<_>>().join(" ")
}

/// Each run of a few words.
fn phrases(stems: &[String]) -> impl Iterator<Item = String> {
    (1..=MAX_PHRASE_WORDS).flat_map(|length| stems.windows(length).map(|run| run.join(" ")))
}
