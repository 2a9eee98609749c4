//! Lists the public items of a library that touch accounts.

use std::collections::BTreeMap;
use std::fmt;

use syn::spanned::Spanned;
use syn::visit::Visit;

const ACCOUNT_TYPES: [&str; 2] = ["AccountInfo", "AccountView"];

pub(super) struct Item {
    pub form: Form,
    /// How a program names it.
    pub path: String,
    /// Parameters, or the fields of a struct that is sent as it is.
    pub inputs: Vec<Input>,
    /// Whether its own body calls another program.
    pub invokes: bool,
}

pub(super) enum Form {
    Function,
    /// A method of an account: bare, or declared with this type of Anchor's.
    Method(Option<String>),
    /// A struct with an `invoke` method.
    Instruction,
    /// A function that builds one.
    Constructor {
        may_fail: bool,
    },
    /// A method by which one is sent.
    Sending(String),
    AccountType,
    Constraint,
}

#[derive(Clone)]
pub(super) struct Input {
    pub name: String,
    /// Without spaces.
    pub ty: String,
    /// For a `CpiContext`, those of its accounts.
    pub fields: Vec<Input>,
}

impl Input {
    pub(super) fn is_account(&self) -> bool {
        ACCOUNT_TYPES.iter().any(|ty| self.ty.contains(ty))
    }
}

/// The items of every module, each with the path by which a program reaches it.
type Modules = Vec<(String, Vec<syn::Item>)>;

pub(super) fn items(package: &str, files: &BTreeMap<String, String>) -> Vec<Item> {
    if package == "anchor-syn" {
        return constraints(&files["crate/src/parser/accounts/constraints.rs"]);
    }
    let mut modules = Modules::new();
    let root = syn::parse_file(&files["crate/src/lib.rs"]).unwrap().items;
    add_module(files, "crate/src", package.replace('-', "_"), root, &mut modules);
    let mut found = Vec::new();
    for (path, items) in &modules {
        for item in items {
            match item {
                syn::Item::Fn(it) if is_public(&it.vis) => {
                    found.extend(function(path, &it.sig, &text(&it.block), items));
                }
                syn::Item::Impl(it) => found.extend(implementation(path, it, items)),
                syn::Item::Trait(it) if is_public(&it.vis) => found.extend(provided(it)),
                _ => {}
            }
        }
    }
    // One struct shows that a way of sending is known.
    let mut ways = std::collections::BTreeSet::new();
    found.retain(|item| !matches!(&item.form, Form::Sending(way) if !ways.insert(way.clone())));
    found
}

/// A private module's items are taken to be exported by its parent.
fn add_module(
    files: &BTreeMap<String, String>,
    folder: &str,
    path: String,
    items: Vec<syn::Item>,
    modules: &mut Modules,
) {
    for item in &items {
        let syn::Item::Mod(module) = item else { continue };
        let name = module.ident.to_string();
        if name.starts_with("test") || name.starts_with("__") {
            continue;
        }
        let folder = format!("{folder}/{name}");
        let file = files.get(&format!("{folder}.rs")).or(files.get(&format!("{folder}/mod.rs")));
        let inner = match &module.content {
            Some((_, inner)) => inner.clone(),
            None => file.map(|text| syn::parse_file(text).unwrap().items).unwrap_or_default(),
        };
        let path = if is_public(&module.vis) { format!("{path}::{name}") } else { path.clone() };
        add_module(files, &folder, path, inner, modules);
    }
    modules.push((path, items));
}

fn function(parent: &str, sig: &syn::Signature, body: &str, around: &[syn::Item]) -> Option<Item> {
    let inputs = params(sig, around);
    let is_relevant = inputs.iter().any(|it| it.is_account() || it.ty.contains("CpiContext"));
    let path = format!("{parent}::{}", sig.ident);
    is_relevant.then(|| Item { form: Form::Function, path, inputs, invokes: invokes(body) })
}

fn implementation(module: &str, block: &syn::ItemImpl, around: &[syn::Item]) -> Vec<Item> {
    let syn::Type::Path(ty) = &*block.self_ty else { return Vec::new() };
    let name = ty.path.segments.last().unwrap().ident.to_string();
    let implemented = block.trait_.as_ref().map(|(path, _)| text(path));
    let (path, is_bare) = (format!("{module}::{name}"), ACCOUNT_TYPES.contains(&name.as_str()));
    let is_wrapper = module.starts_with("anchor_lang::accounts::")
        && !is_bare
        && !matches!(name.as_str(), "Box" | "Option");
    if is_wrapper && implemented.as_ref().is_some_and(|it| it.starts_with("Accounts<")) {
        let path = format!("{name}{}", if text(ty).contains(',') { "<Inner>" } else { "" });
        return vec![Item { form: Form::AccountType, path, inputs: Vec::new(), invokes: false }];
    }
    // Anchor's traits on a bare account are the framework's own plumbing, or have provided methods.
    if implemented.is_some() && (!is_bare || module.starts_with("anchor_lang")) {
        return Vec::new();
    }
    let methods = block.items.iter().filter_map(|member| match member {
        syn::ImplItem::Fn(it) if implemented.is_some() || is_public(&it.vis) => Some(it),
        _ => None,
    });
    let is_sent = around.iter().any(|item| {
        matches!(item, syn::Item::Impl(it) if text(&it.self_ty).split('<').next() == Some(&name)
            && text(it).contains("pubfninvoke("))
    });
    let item = |method: &syn::ImplItemFn| {
        let (own, body) = (method.sig.ident.to_string(), text(&method.block));
        let inputs = params(&method.sig, around);
        let (form, path, inputs) = match method.sig.receiver() {
            Some(_) if own == "invoke" => (Form::Instruction, path.clone(), fields(&name, around)),
            Some(_) if own.starts_with("invoke") && is_sent => {
                let mut all = fields(&name, around);
                all.iter_mut().for_each(|it| it.name.insert(0, '.'));
                (Form::Sending(own), path.clone(), [all, inputs].concat())
            }
            Some(_) if is_bare || is_wrapper => {
                let form = Form::Method(is_wrapper.then(|| name.clone()));
                return Some(Item { form, path: own, inputs, invokes: invokes(&body) });
            }
            Some(_) => return None,
            None if is_sent => {
                let may_fail = text(&method.sig.output).contains("Result");
                (Form::Constructor { may_fail }, format!("{path}::{own}"), inputs)
            }
            None => return function(&path, &method.sig, &body, around),
        };
        Some(Item { form, path, inputs, invokes: true })
    };
    methods.filter_map(item).collect()
}

/// The methods that a trait gives every account.
fn provided(block: &syn::ItemTrait) -> Vec<Item> {
    let is_for_accounts = block.supertraits.iter().any(|it| text(it).contains("AccountInfo<"));
    let methods = block.items.iter().filter_map(|member| match member {
        syn::TraitItem::Fn(it) if is_for_accounts && it.sig.receiver().is_some() => Some(&it.sig),
        _ => None,
    });
    let item = |sig: &syn::Signature| Item {
        form: Form::Method(None),
        path: sig.ident.to_string(),
        inputs: params(sig, &[]),
        invokes: false,
    };
    methods.map(item).collect()
}

fn params(sig: &syn::Signature, around: &[syn::Item]) -> Vec<Input> {
    let typed = sig.inputs.iter().filter_map(|input| match input {
        syn::FnArg::Typed(it) => Some((text(&it.pat), text(&it.ty))),
        syn::FnArg::Receiver(_) => None,
    });
    let input = |(name, ty): (String, String)| {
        let mut words = ty.split(|letter: char| !letter.is_alphanumeric());
        let accounts = words.rfind(|word| word.starts_with(char::is_uppercase));
        let accounts = accounts.filter(|_| ty.contains("CpiContext"));
        let fields = accounts.map(|name| fields(name, around)).unwrap_or_default();
        Input { name: name.trim_start_matches('_').to_owned(), ty, fields }
    };
    typed.map(input).collect()
}

fn fields(name: &str, around: &[syn::Item]) -> Vec<Input> {
    let aliased = around.iter().find_map(|item| match item {
        syn::Item::Type(it) if it.ident == name => Some(text(&it.ty)),
        _ => None,
    });
    let name = aliased.as_ref().and_then(|ty| ty.split('<').next()).unwrap_or(name);
    let declared = around.iter().filter_map(|item| match item {
        syn::Item::Struct(it) if it.ident == name => Some(&it.fields),
        _ => None,
    });
    let input = |field: &syn::Field| {
        let name = field.ident.as_ref()?.to_string();
        (!name.starts_with('_')).then(|| Input { name, ty: text(&field.ty), fields: Vec::new() })
    };
    declared.flatten().filter_map(input).collect()
}

/// The keys of `#[account(..)]`, which Anchor's parser matches word by word.
fn constraints(parser: &str) -> Vec<Item> {
    #[derive(Default)]
    struct Keys {
        words: Vec<String>,
        found: Vec<String>,
    }
    impl Visit<'_> for Keys {
        fn visit_arm(&mut self, arm: &syn::Arm) {
            let (pattern, body) = (text(&arm.pat), text(&arm.body));
            if !pattern.starts_with('"') {
                return syn::visit::visit_arm(self, arm);
            }
            self.words.push(pattern.trim_matches('"').to_owned());
            let has_more = body.contains("Token![:]");
            if !has_more || body.contains(".peek(") {
                self.found.push(self.words.join("::"));
            }
            if has_more {
                syn::visit::visit_arm(self, arm);
            }
            self.words.pop();
        }
    }
    let mut keys = Keys::default();
    for item in syn::parse_file(parser).unwrap().items {
        if matches!(&item, syn::Item::Fn(it) if it.sig.ident == "parse_token") {
            keys.visit_item(&item);
        }
    }
    let item = |path| Item { form: Form::Constraint, path, inputs: Vec::new(), invokes: false };
    keys.found.into_iter().map(item).collect()
}

fn invokes(body: &str) -> bool {
    body.contains("invoke")
}

fn is_public(visibility: &syn::Visibility) -> bool {
    matches!(visibility, syn::Visibility::Public(_))
}

fn text(syntax: &impl Spanned) -> String {
    let written = syntax.span().source_text().unwrap_or_default();
    let code = written.lines().filter(|line| !line.trim_start().starts_with("//"));
    code.flat_map(str::split_whitespace).collect()
}

impl fmt::Display for Item {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fn names(inputs: &[Input]) -> String {
            let name = |it: &Input| match &it.fields[..] {
                [] => it.name.clone(),
                fields => format!("{{{}}}", names(fields)),
            };
            inputs.iter().map(name).collect::<Vec<_>>().join(", ")
        }
        let (path, inputs) = (&self.path, names(&self.inputs));
        match &self.form {
            Form::Function | Form::Constructor { .. } => write!(out, "{path}({inputs})"),
            Form::Method(ty) => {
                write!(out, "{}.{path}({inputs})", ty.as_deref().unwrap_or("account"))
            }
            Form::Instruction => write!(out, "{path} {{{inputs}}}"),
            Form::Sending(way) => write!(out, "{path}.{way}({inputs})"),
            Form::AccountType => write!(out, "account: {path}"),
            Form::Constraint => write!(out, "#[account({path})]"),
        }
    }
}
