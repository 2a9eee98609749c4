//! Writes the smallest program that uses an item, naming each value after the library's input.

use super::surface::{Form, Input, Item};

pub(super) fn program(item: &Item) -> String {
    let path = &item.path;
    let (own, given): (Vec<_>, Vec<_>) =
        item.inputs.iter().cloned().partition(|it| it.name.starts_with('.'));
    let args = given.iter().map(value).collect::<Vec<_>>().join(", ");
    let mut accounts = vec!["this"];
    let inputs = item.inputs.iter().flat_map(|it| it.fields.iter().chain([it]));
    accounts.extend(inputs.filter(|it| it.is_account()).map(name));
    let call = match &item.form {
        Form::Function => format!("{path}({args})"),
        Form::Method(None) => format!("this.{path}({args})"),
        Form::Instruction => format!("{path} {{ {} }}.invoke()", entries(&given)),
        Form::Constructor { may_fail } => {
            format!("{path}({args}){}.invoke()", if *may_fail { "?" } else { "" })
        }
        Form::Sending(way) => format!("{path} {{ {} }}.{way}({args})", entries(&own)),
        Form::Method(Some(ty)) => {
            let body = format!("ctx.accounts.this.{path}({args});");
            return anchor(&format!("#[account(mut)] pub this: {ty}<Inner>"), &body);
        }
        Form::AccountType => return anchor(&format!("pub this: {path}"), ""),
        Form::Constraint => {
            let field = format!("#[account({path} = other)] pub this: UncheckedAccount");
            return anchor(&field, "");
        }
    };
    let accounts = accounts.join(", ");
    format!(
        "entrypoint!(run);
        fn run(_id: &Pubkey, list: &[AccountInfo], _bytes: &[u8]) -> ProgramResult {{
            let [{accounts}, ..] = list else {{ return Err(Short) }};
            {call};
            Ok(())
        }}"
    )
}

fn anchor(field: &str, body: &str) -> String {
    format!(
        "use anchor_lang::prelude::*;
        #[program] mod probe {{
            use super::*;
            pub fn run(ctx: Context<Run>) -> Result<()> {{ {body} Ok(()) }}
        }}
        #[derive(Accounts)] pub struct Run {{ {field}, pub other: UncheckedAccount }}
        #[account] pub struct Inner {{ pub other: Pubkey, pub count: u64 }}"
    )
}

fn name(input: &Input) -> &str {
    input.name.trim_start_matches('.')
}

fn entries(fields: &[Input]) -> String {
    let entry = |field: &Input| format!("{}: {}", name(field), value(field));
    fields.iter().map(entry).collect::<Vec<_>>().join(", ")
}

/// An account goes by its name, and anything else is a constant of that name.
fn value(input: &Input) -> String {
    let plain = if input.is_account() { name(input).into() } else { name(input).to_uppercase() };
    match input.ty.as_str() {
        ty if ty.contains("CpiContext") => {
            format!("CpiContext::new(PROGRAM, Accounts {{ {} }})", entries(&input.fields))
        }
        ty if ty.starts_with("Option<") => format!("Some({plain})"),
        ty if ty.contains("[&[u8]]") || ty.contains("[Signer") => format!("&[{plain}]"),
        "T" | "To" => "Inner { other: OTHER, count: COUNT }".to_owned(),
        _ => plain,
    }
}
