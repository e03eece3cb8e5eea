//! Finds the updates in `init` that yield to a loaded file, so that the user can be told.

use carpet_lang::World;
use carpet_lang::interpret::{Interpreter, Nowhere};
use carpet_lang::ir::{ExprKind, Label, Model, Stmt};

/// A note for each.
pub fn dropped_updates(model: &Model, world: &World) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(init) = &model.init {
        walk(model, world, &init.body, &mut notes);
    }
    notes
}

/// Passes over the branches that `Loaded` rules out. Gives the block that it surely leaves.
fn walk(model: &Model, world: &World, body: &[Stmt], notes: &mut Vec<String>) -> Option<Label> {
    for statement in body {
        match statement {
            Stmt::Update(update) if update.yields_to_file && world.loaded[update.substate] => {
                let (place, name) =
                    (model.sources.place(update.span), &model.substates[update.substate].name);
                notes.push(format!(
                    "{place}: `{name}` comes from its file, so this update in `init` is dropped"
                ));
            }
            Stmt::If(condition, then, otherwise) => {
                let mut is_known = true;
                condition.walk(&mut |part| {
                    is_known &= matches!(
                        part.kind,
                        ExprKind::Constant(_) | ExprKind::Loaded(_) | ExprKind::Apply(..)
                    )
                });
                let taken = is_known
                    .then(|| Interpreter::new(model, world, &[], 0).value(condition, &Nowhere));
                let sides =
                    [(then, 0), (otherwise, 1)].into_iter().filter(|side| taken != Some(side.1));
                let left = sides.filter_map(|(side, _)| walk(model, world, side, notes)).last();
                if is_known && left.is_some() {
                    return left;
                }
            }
            Stmt::Leave(label) => return Some(*label),
            Stmt::Block { label, body, .. } => {
                if let Some(left) = walk(model, world, body, notes).filter(|it| it != label) {
                    return Some(left);
                }
            }
            Stmt::Loop(_, body) => _ = walk(model, world, body, notes),
            _ => {}
        }
    }
    None
}
