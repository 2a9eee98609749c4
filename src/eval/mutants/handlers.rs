//! Tells which functions handle an instruction, and which only choose among handlers.

use quote::ToTokens;
use syn::visit::{self, Visit};

use super::code::{Code, Function, mentions, words};

/// A `match` that hands the accounts on in this many arms chooses among instructions.
const DISPATCHER_ARMS: usize = 3;

/// Without Anchor, these include helpers, which the caller tells by their being called.
pub(super) fn handlers(code: &Code) -> Vec<usize> {
    let is_anchor = code.functions.iter().any(|function| function.is_anchor_instruction);
    let is_handler = |index: &usize| {
        let function = &code.functions[*index];
        if is_anchor {
            return function.is_anchor_instruction;
        }
        function.signature.inputs.iter().any(|input| is_account_list(code, input))
            && (code.is_mentioned(function) || function.name == "process_instruction")
            && !is_dispatcher(code, function)
    };
    (0..code.functions.len()).filter(is_handler).collect()
}

pub(super) fn is_account_list(code: &Code, input: &syn::FnArg) -> bool {
    let syn::FnArg::Typed(syn::PatType { ty, .. }) = input else { return false };
    let is_slice =
        matches!(&**ty, syn::Type::Reference(own) if matches!(*own.elem, syn::Type::Slice(_)));
    (is_slice && mentions(ty, &["AccountInfo", "AccountView"]))
        || words(ty.to_token_stream()).iter().any(|word| word.ends_with("Context"))
        || code.struct_named_in(ty).is_some()
}

pub(super) fn is_dispatcher(code: &Code, function: &Function) -> bool {
    struct Arms<'a> {
        lists: Vec<&'a str>,
        most: usize,
    }
    impl Visit<'_> for Arms<'_> {
        fn visit_expr_match(&mut self, choice: &syn::ExprMatch) {
            let handing_on = choice.arms.iter().filter(|arm| mentions(&arm.body, &self.lists));
            self.most = self.most.max(handing_on.count());
            visit::visit_expr_match(self, choice);
        }
    }
    let is_raw_list = |input: &&syn::FnArg| {
        is_account_list(code, input) && mentions(input, &["AccountInfo", "AccountView"])
    };
    let inputs = function.signature.inputs.iter().filter(is_raw_list);
    let names: Vec<_> =
        inputs.filter_map(|input| words(input.to_token_stream()).into_iter().next()).collect();
    let mut arms = Arms { lists: names.iter().map(String::as_str).collect(), most: 0 };
    if !names.is_empty() {
        arms.visit_block(&function.body);
    }
    arms.most >= DISPATCHER_ARMS
}
