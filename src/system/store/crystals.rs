//! The rows of Crystalline memory.

use anyhow::Result;
use serde::Deserialize;
use strum::IntoStaticStr;

use super::sql::{Statement, values};
use super::{Batch, Kind, Query, Store};

const SELECT: &str =
    "SELECT id, level, kind, class, project, title, text, activation, activated_at, accesses
    FROM crystals";

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Crystal {
    pub id: String,
    pub level: Level,
    pub kind: Kind,
    pub class: Option<String>,
    pub project: String,
    pub title: String,
    pub text: String,
    /// As of `activated_at`.
    pub activation: f64,
    pub activated_at: i64,
    pub accesses: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, IntoStaticStr, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Level {
    Sensory,
    Working,
    Episodic,
    Semantic,
    Procedural,
}

impl Batch {
    /// One that is known gets the new words. It keeps its accesses, and any promotion.
    pub(crate) fn put_crystals<'c>(&mut self, crystals: impl IntoIterator<Item = &'c Crystal>) {
        let row = |it: &Crystal| {
            let (level, kind) = (<&str>::from(it.level), <&str>::from(it.kind));
            values![
                &it.id,
                level,
                kind,
                &it.class,
                &it.project,
                &it.title,
                &it.text,
                it.activation,
                it.activated_at,
                it.accesses
            ]
        };
        self.insert(
            "INSERT INTO crystals
            (id, level, kind, class, project, title, text, activation, activated_at, accesses)
            VALUES (...) ON CONFLICT (id) DO UPDATE SET
            kind = excluded.kind, title = excluded.title, text = excluded.text,
            level = CASE crystals.level WHEN 'semantic' THEN crystals.level ELSE excluded.level END,
            activation = excluded.activation, activated_at = excluded.activated_at",
            crystals.into_iter().map(row),
        );
    }

    /// Accesses are added, so that two processes lose none of each other's.
    pub(crate) fn activate(&mut self, id: &str, activation: f64, now: i64, accesses: i64) {
        self.add(
            "UPDATE crystals SET activation = $2, activated_at = $3, accesses = accesses + $4
            WHERE id = $1",
            values![id, activation, now, accesses],
        );
    }

    pub(crate) fn move_crystal(&mut self, id: &str, level: Level) {
        self.add("UPDATE crystals SET level = $2 WHERE id = $1", values![id, <&str>::from(level)]);
    }

    pub(crate) fn remove_crystals(&mut self, ids: &[impl AsRef<str>]) {
        self.add_among("DELETE FROM crystals WHERE id IN (...)", ids);
    }
}

impl Store {
    /// Those with any word of the query, the most lasting and the most recent first.
    pub(crate) async fn crystals_matching(
        &self,
        query: &Query,
        limit: usize,
    ) -> Result<Vec<Crystal>> {
        let kinds = if query.wants_audits { "" } else { "AND kind IN ('lesson', 'playbook')" };
        let sql = format!(
            "{SELECT} WHERE {} {kinds}
            ORDER BY level IN ('semantic', 'procedural') DESC, activated_at DESC, id LIMIT $2",
            self.backend.crystals_matching()
        );
        self.rows(Statement::new(sql, values![&query.any_word(), limit])).await
    }

    pub(crate) async fn crystals_at(
        &self,
        level: Level,
        least_accesses: i64,
    ) -> Result<Vec<Crystal>> {
        let sql = format!("{SELECT} WHERE level = $1 AND accesses >= $2 ORDER BY id");
        self.rows(Statement::new(sql, values![<&str>::from(level), least_accesses])).await
    }

    pub(crate) async fn crystals(&self, ids: &[impl AsRef<str>]) -> Result<Vec<Crystal>> {
        self.rows_among(&format!("{SELECT} WHERE id IN (...)"), ids).await
    }
}
