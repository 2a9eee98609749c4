//! Reads a handler and the functions that it gives accounts to, without regard to branches.

use std::mem::replace;

use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{BinOp, Expr, Pat, Stmt};

use super::code::{Code, is_built, mentions};
use super::conditions::{Call, callee_tests, clauses, fails, ingredients, target};
use super::facts::{Edit, Fact, Guard, Kind, Trace};
use super::handlers::{is_account_list, is_dispatcher};
use super::places::{Place, Scope, bare, is_loader};
use crate::base::source::FileId;

const MAX_DEPTH: usize = 5;
const LOGS: [&str; 6] = ["msg", "emit", "emit_cpi", "emit_stack", "format", "sol_log"];
/// Parts of the names of functions that change the account that they are given.
const WRITERS: [&str; 7] = ["_mut", "save", "realloc", "resize", "assign", "close_", "set_inner"];
/// These test the address of the sysvar that they read.
const SYSVARS: [&str; 4] =
    ["Rent", "Clock", "load_instruction_at_checked", "load_current_index_checked"];

pub(super) struct Tracer<'a> {
    pub code: &'a Code,
    pub frame: Frame,
    trace: Trace,
    stack: Vec<usize>,
    is_in_condition: bool,
}

#[derive(Default)]
pub(super) struct Frame {
    pub scope: Scope,
    file: FileId,
    container: String,
    /// The account struct that the context stands for.
    accounts: Option<String>,
}

pub(super) fn trace(code: &Code, handler: usize) -> Trace {
    let inputs = &code.functions[handler].signature.inputs;
    let accounts = code.struct_named_in(inputs);
    let mut tracer = Tracer {
        code,
        frame: Frame { accounts: accounts.clone(), ..Frame::default() },
        trace: Trace::default(),
        stack: Vec::new(),
        is_in_condition: false,
    };
    accounts.iter().for_each(|name| tracer.account_struct(name));
    let argument = |input| is_account_list(code, input).then_some(Place::CONTEXT);
    tracer.function(handler, inputs.iter().map(argument).collect());
    tracer.trace.callees.remove(&handler);
    tracer.trace
}

impl Tracer<'_> {
    pub(super) fn note(&mut self, fact: Fact) {
        self.trace.facts.push(fact);
    }

    pub(super) fn guard(&mut self, kind: Kind, ensures: Fact, edit: Edit) {
        self.trace.guards.push(Guard { kind, ensures, edit });
    }

    pub(super) fn within(
        &mut self,
        file: FileId,
        container: &str,
        scope: Scope,
        read: impl FnOnce(&mut Self),
    ) {
        let accounts = self.frame.accounts.clone();
        let outer = replace(
            &mut self.frame,
            Frame { scope, file, container: container.to_owned(), accounts },
        );
        read(self);
        self.frame = outer;
    }

    pub(super) fn condition(&mut self, condition: &Expr) {
        let outer = replace(&mut self.is_in_condition, true);
        self.visit_expr(condition);
        self.is_in_condition = outer;
    }

    fn function(&mut self, index: usize, arguments: Vec<Option<Place>>) {
        let function = &self.code.functions[index];
        let scope = Scope { groups: self.frame.scope.groups.clone(), ..Scope::default() };
        self.trace.callees.insert(index);
        self.stack.push(index);
        self.within(function.file, &function.container, scope, |tracer| {
            for (input, argument) in function.signature.inputs.iter().zip(arguments) {
                match (input, argument) {
                    (syn::FnArg::Typed(input), argument) => tracer.bind(&input.pat, argument),
                    (_, receiver) => tracer
                        .frame
                        .scope
                        .variables
                        .extend(receiver.map(|own| ("self".into(), own))),
                }
            }
            for attribute in
                function.attributes.iter().filter(|own| own.path().is_ident("access_control"))
            {
                let _ = attribute.parse_args_with(|calls: syn::parse::ParseStream| {
                    while !calls.is_empty() {
                        tracer.visit_expr(&calls.parse()?);
                    }
                    Ok(())
                });
            }
            tracer.visit_block(&function.body);
        });
        self.stack.pop();
    }

    fn bind(&mut self, pattern: &Pat, place: Option<Place>) {
        match pattern {
            Pat::Ident(own) => {
                let name = own.ident.to_string();
                let place = place.unwrap_or_else(|| Place::value(&name));
                self.frame.scope.variables.insert(name, place);
            }
            Pat::Type(syn::PatType { pat, .. }) | Pat::Reference(syn::PatReference { pat, .. }) => {
                self.bind(pat, place)
            }
            Pat::Tuple(syn::PatTuple { elems, .. })
            | Pat::TupleStruct(syn::PatTupleStruct { elems, .. }) => {
                let mut first = place;
                elems.iter().for_each(|part| self.bind(part, first.take()));
            }
            Pat::Struct(own) => {
                for field in &own.fields {
                    if let syn::Member::Named(name) = &field.member {
                        let member = |base| self.frame.scope.member(base, &name.to_string());
                        self.bind(&field.pat, place.clone().map(member));
                    }
                }
            }
            Pat::Slice(own) if place == Some(Place::CONTEXT) => {
                for part in &own.elems {
                    if let Pat::Ident(name) = part
                        && name.subpat.is_none()
                    {
                        self.bind(part, Some(Place::account(&name.ident.to_string())));
                    }
                }
            }
            _ => {}
        }
    }

    fn assign(&mut self, pattern: &Pat, value: &Expr) {
        let mut place = self.frame.scope.place(value);
        self.visit_unless_passed_on(value);
        if let Pat::Ident(own) = pattern
            && Call::of(value).is_some_and(|call| call.name == "next_account_info")
        {
            // The name tells a program or a sysvar from other accounts.
            place = Some(Place::account(&own.ident.to_string()));
        }
        let derives =
            |call: Call| call.name.ends_with("program_address") || call.name.starts_with("find_");
        if place.is_none()
            && (Call::of(value).is_some_and(derives) || matches!(bare(value), Expr::Array(_)))
        {
            let address = self.frame.scope.place_or_value(value);
            self.note(Fact::Derived(address.clone(), ingredients(&self.frame.scope, value)));
            place = Some(address);
        }
        self.bind(pattern, place);
    }

    /// Giving an account another name is no use of it.
    fn visit_unless_passed_on(&mut self, value: &Expr) {
        let is_passed_on = self.frame.scope.place(value).is_some_and(|place| place.is_account());
        if !is_passed_on || matches!(bare(value), Expr::Call(_)) || mentions(value, &["load_mut"]) {
            self.visit_expr(value);
        }
    }

    /// `deletion` takes the test out, if it is a statement of its own.
    fn test(&mut self, clauses: Vec<Option<Fact>>, conditions: &[Expr], deletion: Option<Edit>) {
        if let ([Some(only)], Some(deletion)) = (&clauses[..], deletion)
            && let Some(kind) = only.kind_of_test()
        {
            return self.guard(kind, only.clone(), deletion);
        }
        let is_understood =
            clauses.iter().all(|clause| matches!(clause, Some(Fact::Signs(_) | Fact::Owned(_))));
        clauses.into_iter().flatten().for_each(|fact| self.note(fact));
        if !is_understood {
            conditions.iter().for_each(|condition| self.condition(condition));
        }
    }

    /// `start` is where the text of this `if` begins, with any `else` before it.
    fn branch(&mut self, branch: &syn::ExprIf, start: Option<usize>) {
        if fails(&branch.then_branch) && !matches!(*branch.cond, Expr::Let(_)) {
            let bytes = start.map(|start| start..branch.then_branch.span().byte_range().end);
            let deletion = bytes
                .filter(|_| branch.else_branch.is_none())
                .map(|bytes| Edit::deletion(self.frame.file, bytes));
            let clauses = clauses(&self.frame.scope, &branch.cond, false);
            self.test(clauses, std::slice::from_ref(&branch.cond), deletion);
        } else {
            self.condition(&branch.cond);
            self.visit_block(&branch.then_branch);
        }
        match branch.else_branch.as_ref().map(|(keyword, other)| (keyword, &**other)) {
            Some((keyword, Expr::If(next))) => {
                self.branch(next, Some(keyword.span.byte_range().start))
            }
            Some((_, other)) => self.visit_expr(other),
            None => {}
        }
    }

    fn call(&mut self, call: Call, deletion: Option<Edit>) {
        match call.ensures(&self.frame.scope) {
            Some(clauses) => self.test(clauses, &call.arguments, deletion),
            None if LOGS.contains(&call.name.as_str()) => {}
            None => self.follow(call),
        }
    }

    fn follow(&mut self, call: Call) {
        self.trace.facts.extend(call.callee_tests(&self.frame.scope));
        self.trace.facts.extend(call.target(&self.frame.scope).map(Fact::Called));
        let Call { name, container, arguments } = call;
        let is_sysvar = container.iter().chain([&name]).any(|own| SYSVARS.contains(&own.as_str()));
        let container =
            container.map(|own| if own == "Self" { self.frame.container.clone() } else { own });
        let places: Vec<_> =
            arguments.iter().map(|argument| self.frame.scope.place(argument)).collect();
        let holds_accounts = |place: &Place| place.lies_in_account() || *place == Place::CONTEXT;
        let callee =
            self.code.callee(&name, arguments.len(), container.as_deref(), self.frame.file);
        let callee = callee.filter(|callee| {
            places.iter().flatten().any(holds_accounts)
                && self.stack.len() < MAX_DEPTH
                && !self.stack.contains(callee)
                && !is_dispatcher(self.code, &self.code.functions[*callee])
        });
        for account in places.iter().flatten().filter(|place| place.lies_in_account()) {
            if is_loader(&name) && !is_sysvar && callee.is_none() {
                self.note(Fact::Used(account.root().field("data")));
            }
            if WRITERS.iter().any(|part| name.contains(part)) {
                self.note(Fact::Written(account.root()));
            }
        }
        match callee {
            Some(callee) => {
                arguments.iter().for_each(|argument| self.visit_unless_passed_on(argument));
                self.function(callee, places);
            }
            None => arguments.iter().for_each(|argument| self.visit_expr(argument)),
        }
    }

    fn method(&mut self, call: &syn::ExprMethodCall) {
        let receiver = self.frame.scope.place(&call.receiver);
        let container = match bare(&call.receiver) {
            Expr::Field(group)
                if receiver == Some(Place::CONTEXT) && !mentions(&group.member, &["accounts"]) =>
            {
                self.type_of_group(&group.member)
            }
            Expr::Path(own) if own.path.is_ident("self") => Some(self.frame.container.clone()),
            _ => self.frame.accounts.clone().filter(|_| receiver == Some(Place::CONTEXT)),
        };
        let arguments = [&*call.receiver].into_iter().chain(&call.args).cloned().collect();
        self.follow(Call { name: call.method.to_string(), container, arguments });
    }

    fn type_of_group(&self, group: &syn::Member) -> Option<String> {
        let syn::Member::Named(group) = group else { return None };
        let structs =
            [Some(&self.frame.container), self.frame.accounts.as_ref()].into_iter().flatten();
        let mut fields = structs
            .filter_map(|name| self.code.account_structs.get(name))
            .flat_map(|own| &own.fields);
        self.code.struct_named_in(&fields.find(|field| field.ident.as_ref() == Some(group))?.ty)
    }

    fn used(&mut self, place: Place) {
        self.note(if self.is_in_condition { Fact::Tested(place) } else { Fact::Used(place) });
    }
}

impl Visit<'_> for Tracer<'_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        let deletion =
            |tracer: &Self| Edit::deletion(tracer.frame.file, statement.span().byte_range());
        match statement {
            _ if !is_built(attributes_of(statement)) => {}
            Stmt::Local(local) => {
                local.init.iter().for_each(|init| self.assign(&local.pat, &init.expr))
            }
            Stmt::Macro(own) => self.call(Call::of_macro(&own.mac), Some(deletion(self))),
            Stmt::Expr(Expr::If(branch), _) => self.branch(branch, Some(deletion(self).start)),
            Stmt::Expr(expression @ Expr::Try(_), Some(_)) => match Call::of(expression) {
                Some(call) => self.call(call, Some(deletion(self))),
                None => self.visit_expr(expression),
            },
            Stmt::Expr(expression, _) => self.visit_expr(expression),
            Stmt::Item(_) => {}
        }
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::If(branch) => self.branch(branch, None),
            Expr::Let(own) => self.assign(&own.pat, &own.expr),
            Expr::Macro(own) => self.call(Call::of_macro(&own.mac), None),
            Expr::Call(call) => {
                Call::of_function(call).into_iter().for_each(|call| self.call(call, None))
            }
            Expr::MethodCall(call) => match self.frame.scope.place(expression) {
                Some(place) if call.method == "key" || place.is_account_field("lamports") => {
                    self.used(place)
                }
                _ => self.method(call),
            },
            Expr::Path(_) | Expr::Field(_) => match self.frame.scope.place(expression) {
                Some(place) => self.used(place),
                None => visit::visit_expr(self, expression),
            },
            Expr::Struct(literal) => {
                self.trace.facts.extend(callee_tests(&self.frame.scope, literal));
                self.trace.facts.extend(target(&self.frame.scope, literal).map(Fact::Called));
                visit::visit_expr(self, expression);
            }
            Expr::Assign(syn::ExprAssign { left, .. })
            | Expr::Binary(syn::ExprBinary {
                left,
                op: BinOp::AddAssign(_) | BinOp::SubAssign(_),
                ..
            }) => {
                let target = self.frame.scope.place(left).filter(Place::is_data);
                target.into_iter().for_each(|target| self.note(Fact::Written(target.root())));
                visit::visit_expr(self, expression);
            }
            _ => visit::visit_expr(self, expression),
        }
    }
}

fn attributes_of(statement: &Stmt) -> &[syn::Attribute] {
    match statement {
        Stmt::Local(syn::Local { attrs, .. })
        | Stmt::Macro(syn::StmtMacro { attrs, .. })
        | Stmt::Expr(
            Expr::If(syn::ExprIf { attrs, .. })
            | Expr::Block(syn::ExprBlock { attrs, .. })
            | Expr::Try(syn::ExprTry { attrs, .. }),
            _,
        ) => attrs,
        _ => &[],
    }
}
