//! Statements. Their text is always ours: all other text travels as a parameter.

/// Well below either database's limit.
const MAX_PARAMETERS: usize = 4_000;

pub(super) type Row = serde_json::Map<String, serde_json::Value>;

#[derive(Debug, Clone)]
pub(super) enum Value {
    Text(Option<String>),
    Integer(Option<i64>),
    Real(f64),
    Bytes(Vec<u8>),
    #[cfg(feature = "postgres")]
    Vector(Option<pgvector::Vector>),
}

/// Parameters are written `$1`, `$2` and so on.
pub(super) struct Statement {
    pub sql: String,
    pub values: Vec<Value>,
}

/// Changes that take effect together.
#[derive(Default)]
pub(crate) struct Batch(pub(super) Vec<Statement>);

macro_rules! values {
    ($($value:expr),*) => { vec![$($crate::system::store::sql::Value::from($value)),*] };
}
pub(super) use values;

impl Statement {
    pub(super) fn new(sql: impl Into<String>, values: Vec<Value>) -> Self {
        Self { sql: sql.into(), values }
    }

    /// As many statements as the items need, each with some of them wherever `sql` says `(...)`.
    pub(super) fn among(sql: &str, items: &[impl AsRef<str>]) -> Vec<Self> {
        let statement = |items: &[_]| {
            let values = items.iter().map(|item| AsRef::<str>::as_ref(item).into()).collect();
            Self::new(sql.replace("(...)", &parameters(0, items.len())), values)
        };
        items.chunks(MAX_PARAMETERS).map(statement).collect()
    }
}

impl Batch {
    pub(super) fn add(&mut self, sql: &str, values: Vec<Value>) {
        self.0.push(Statement::new(sql, values));
    }

    pub(super) fn add_among(&mut self, sql: &str, items: &[impl AsRef<str>]) {
        self.0.extend(Statement::among(sql, items));
    }

    /// The rows go where `sql` says `(...)`.
    pub(super) fn insert(&mut self, sql: &str, rows: impl IntoIterator<Item = Vec<Value>>) {
        let rows: Vec<_> = rows.into_iter().collect();
        let width = rows.first().map_or(1, Vec::len);
        for rows in rows.chunks(MAX_PARAMETERS / width) {
            let lists: Vec<_> = (0..rows.len()).map(|row| parameters(row * width, width)).collect();
            self.add(&sql.replace("(...)", &lists.join(", ")), rows.concat());
        }
    }
}

fn parameters(before: usize, count: usize) -> String {
    let numbers: Vec<_> = (1..=count).map(|number| format!("${}", before + number)).collect();
    format!("({})", numbers.join(", "))
}

impl From<Option<&str>> for Value {
    /// Postgres cannot hold a NUL.
    fn from(text: Option<&str>) -> Self {
        Self::Text(text.map(|text| text.replace('\0', " ")))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Some(text).into()
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<&Option<String>> for Value {
    fn from(text: &Option<String>) -> Self {
        text.as_deref().into()
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Integer(Some(number))
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        number.try_into().unwrap_or(i64::MAX).into()
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Real(number)
    }
}
