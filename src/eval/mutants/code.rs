//! The functions and account structs that a plain build of a program holds.

use std::collections::HashMap;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;

use crate::base::source::{FileId, Sources, join_path};

#[derive(Default)]
pub(super) struct Code {
    pub functions: Vec<Function>,
    pub account_structs: HashMap<String, AccountStruct>,
    by_name: HashMap<String, Vec<usize>>,
    /// How often each word is written, imports aside.
    mentions: HashMap<String, usize>,
}

pub(super) struct Function {
    pub file: FileId,
    pub name: String,
    /// The type of its `impl`, else its module.
    pub container: String,
    pub attributes: Vec<syn::Attribute>,
    pub signature: syn::Signature,
    pub body: syn::Block,
    pub is_anchor_instruction: bool,
}

pub(super) struct AccountStruct {
    pub file: FileId,
    pub fields: syn::Fields,
}

struct Module<'a> {
    file: FileId,
    name: &'a str,
    /// Where its `mod` declarations look for files.
    folder: &'a str,
    is_anchor_program: bool,
}

impl Code {
    pub(super) fn read(sources: &Sources, root: FileId) -> Self {
        let mut code = Self::default();
        let folder = &join_path(&sources.file(root).path, "..");
        code.add_file(
            sources,
            &Module { file: root, name: "crate", folder, is_anchor_program: false },
        );
        code
    }

    fn add_file(&mut self, sources: &Sources, module: &Module) {
        if let Ok(file) = syn::parse_str::<syn::File>(&sources.file(module.file).text)
            && is_built(&file.attrs)
        {
            self.add_items(sources, module, file.items);
        }
    }

    fn add_items(&mut self, sources: &Sources, module: &Module, items: Vec<syn::Item>) {
        for item in items {
            match item {
                syn::Item::Mod(inner) if is_built(&inner.attrs) => {
                    self.add_module(sources, module, inner)
                }
                syn::Item::Fn(own) => {
                    self.add_function(module, module.name, own.attrs, own.sig, *own.block)
                }
                syn::Item::Impl(block) if is_built(&block.attrs) => {
                    let container = type_name(&block.self_ty);
                    for item in block.items {
                        if let syn::ImplItem::Fn(own) = item {
                            self.add_function(module, &container, own.attrs, own.sig, own.block);
                        }
                    }
                }
                syn::Item::Struct(own) if is_built(&own.attrs) && derives_accounts(&own.attrs) => {
                    let accounts = AccountStruct { file: module.file, fields: own.fields };
                    self.account_structs.insert(own.ident.to_string(), accounts);
                }
                syn::Item::Macro(call) => self.count_mentions(call.mac.tokens),
                _ => {}
            }
        }
    }

    fn add_module(&mut self, sources: &Sources, parent: &Module, module: syn::ItemMod) {
        let name = &module.ident.to_string();
        let folder = &join_path(parent.folder, name);
        let is_anchor_program = module.attrs.iter().any(|own| own.path().is_ident("program"));
        let inline = Module { file: parent.file, name, folder, is_anchor_program };
        let own_file =
            sources.find(&format!("{folder}.rs")).or(sources.find(&format!("{folder}/mod.rs")));
        match (module.content, own_file) {
            (Some((_, items)), _) => self.add_items(sources, &inline, items),
            (None, Some(file)) => self.add_file(sources, &Module { file, ..inline }),
            (None, None) => {}
        }
    }

    fn add_function(
        &mut self,
        module: &Module,
        container: &str,
        attributes: Vec<syn::Attribute>,
        signature: syn::Signature,
        body: syn::Block,
    ) {
        if !is_built(&attributes) {
            return;
        }
        let name = signature.ident.to_string();
        self.count_mentions(body.to_token_stream());
        self.by_name.entry(name.clone()).or_default().push(self.functions.len());
        self.functions.push(Function {
            file: module.file,
            name,
            container: container.to_owned(),
            attributes,
            signature,
            body,
            is_anchor_instruction: module.is_anchor_program,
        });
    }

    fn count_mentions(&mut self, tokens: TokenStream) {
        for word in words(tokens) {
            *self.mentions.entry(word).or_default() += 1;
        }
    }

    pub(super) fn is_mentioned(&self, function: &Function) -> bool {
        self.mentions.contains_key(&function.name)
    }

    /// The one function of this name that fits a call best, if there is only one.
    pub(super) fn callee(
        &self,
        name: &str,
        arguments: usize,
        container: Option<&str>,
        file: FileId,
    ) -> Option<usize> {
        let fit = |index: &usize| {
            let function = &self.functions[*index];
            (container == Some(&function.container), container.is_none() && function.file == file)
        };
        let is_candidate = |index: &usize| {
            let function = &self.functions[*index];
            function.signature.inputs.len() == arguments && !function.is_anchor_instruction
        };
        let candidates: Vec<_> =
            self.by_name.get(name)?.iter().copied().filter(is_candidate).collect();
        let best = candidates.iter().map(fit).max()?;
        let mut fittest = candidates.into_iter().filter(|index| fit(index) == best);
        fittest.next().filter(|_| fittest.next().is_none())
    }

    pub(super) fn struct_named_in(&self, syntax: &impl ToTokens) -> Option<String> {
        words(syntax.to_token_stream())
            .into_iter()
            .find(|word| self.account_structs.contains_key(word))
    }
}

/// Of code under a condition, only `cfg(not(..))` counts: it is there unless someone asks.
pub(super) fn is_built(attributes: &[syn::Attribute]) -> bool {
    attributes.iter().all(|attribute| match &words(attribute.meta.to_token_stream())[..] {
        [name, condition, ..] if name == "cfg" => condition == "not",
        [name] => name != "test",
        _ => true,
    })
}

fn derives_accounts(attributes: &[syn::Attribute]) -> bool {
    let derives = attributes.iter().filter(|attribute| attribute.path().is_ident("derive"));
    derives.into_iter().any(|derive| mentions(derive, &["Accounts", "FromAccounts"]))
}

fn type_name(own: &syn::Type) -> String {
    match own {
        syn::Type::Path(own) => last_name(&own.path),
        _ => String::new(),
    }
}

pub(super) fn last_name(path: &syn::Path) -> String {
    path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
}

pub(super) fn mentions(syntax: &impl ToTokens, wanted: &[&str]) -> bool {
    words(syntax.to_token_stream()).iter().any(|word| wanted.contains(&word.as_str()))
}

pub(super) fn words(tokens: TokenStream) -> Vec<String> {
    let of_token = |token| match token {
        TokenTree::Ident(word) => vec![word.to_string()],
        TokenTree::Group(group) => words(group.stream()),
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(of_token).collect()
}
