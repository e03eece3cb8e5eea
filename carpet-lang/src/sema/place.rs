//! Indexes, reads and writes variables and substates.

use super::names::{CellPath, Object, Term, Who};
use super::{Checked, Checker, Side};
use crate::ir::{Expr, ExprKind, Fault, Neighbour, Op, Place, Question, Stmt, Storage, Ty};
use crate::source::Span;
use crate::syntax::ast::{self, Name};

impl Checker<'_> {
    pub(super) fn index(&mut self, base: Term, index: Expr, span: Span) -> Checked<Term> {
        if index.ty.is_float() {
            return Err(self.error(index.span, "an index must be a whole number"));
        }
        Ok(match base {
            Term::Object(mut object) if !object.shape.is_empty() => {
                object.enter(self.within(index, object.shape[0]));
                Term::Object(object)
            }
            Term::Structure(mut array) if !array.shape.is_empty() => {
                let index = self.within(index, array.shape.remove(0));
                array.leaves.iter_mut().for_each(|leaf| leaf.enter(index.clone()));
                Term::Structure(array)
            }
            Term::Pointer(mut object) => {
                if index.bits() != Some(0) {
                    let element = object.offset.to(Ty::I64).with(Op::Add, index.to(Ty::I64));
                    let length = self.model.variables[object.variable].length;
                    object.offset = self.within(Expr { span, ..element }, length);
                }
                Term::Object(object)
            }
            Term::Cell(mut path) => {
                let array = path.substate.map(|substate| &self.model.substates[substate]);
                let array = array.filter(|array| array.is_array && path.element.is_none());
                match (&path.who, array.map(|array| array.fields.count)) {
                    (&Who::Neighbourhood(neighbourhood), _) => {
                        let count = self.model.neighbourhoods[neighbourhood].offsets.len();
                        let index = self.within(index, count);
                        let offsets = &self.model.neighbourhoods[neighbourhood].offsets;
                        path.who = Who::One(match index.bits() {
                            Some(index) => Neighbour::At(offsets[index as usize]),
                            None => Neighbour::Listed { neighbourhood, index: index.into() },
                        });
                    }
                    (_, Some(length)) => path.element = Some(self.within(index, length)),
                    _ => return Err(self.error(span, "this is not an array")),
                }
                Term::Cell(path)
            }
            Term::Structure(_) => {
                return Err(self.error(span, "this is one structure, so its members follow a `.`"));
            }
            _ => return Err(self.error(span, "this is not an array")),
        })
    }

    /// The index as a lasting `int`, after a check that it is below `length`.
    pub(super) fn within(&mut self, index: Expr, length: usize) -> Expr {
        let (ty, span) = (index.ty.promoted(), index.span);
        let index = self.snapshot(index.to(ty));
        let unsigned = Ty::integer(ty.width(), false);
        let limit = Expr::constant(unsigned, length as u64, span);
        let fits = index.clone().to(unsigned).with(Op::Lt, limit);
        let never = fits.bits() == Some(0);
        if never && !self.is_dead {
            self.warn(span, format!("this index is out of range (0 to {})", length - 1));
        }
        self.require(fits, Fault::Index { index: index.clone(), length });
        if never { Expr::int(0, span) } else { index.to(Ty::I32) }
    }

    pub(super) fn require(&mut self, condition: Expr, fault: Fault) {
        if condition.bits() != Some(1) {
            self.possible_faults += usize::from(self.frame.site.is_none());
            self.body.push(Stmt::Require(condition, fault));
        }
    }

    /// The `_h` of `cross[i]_h`.
    pub(super) fn substate_of(&mut self, base: Term, member: &Name) -> Checked<Term> {
        let Term::Cell(path @ CellPath { substate: None, .. }) = base else {
            return Err(
                self.error(member.span, "only a neighbour such as `cross[i]` has substates")
            );
        };
        let substate = Some(self.substate_named(&member.text[1..], member.span)?);
        Ok(Term::Cell(CellPath { substate, ..path }))
    }

    /// The substate and element that a path names in full.
    pub(super) fn element(&mut self, path: &CellPath, span: Span) -> Checked<(usize, Expr)> {
        let Some(substate) = path.substate else {
            return Err(self.error(span, "name a substate too, as in `North_h` or `cross[i]_h`"));
        };
        if self.model.substates[substate].is_array && path.element.is_none() {
            let name = &self.model.substates[substate].name;
            return Err(self.error(span, format!("`{name}` is an array: give an index")));
        }
        Ok((substate, path.element.clone().unwrap_or(Expr::int(0, span))))
    }

    pub(super) fn neighbour(&mut self, who: &Who, span: Span) -> Checked<Neighbour> {
        self.only_in(Side::Cell, "a cell's substates or neighbours", span)?;
        match who {
            Who::One(neighbour) => Ok(neighbour.clone()),
            Who::Neighbourhood(_) => Err(self.error(span, "say which neighbour, with an index")),
            Who::Region(_) => {
                Err(self.error(span, "only functions such as `MaxRegion` take a region"))
            }
        }
    }

    /// The number that a term stands for.
    pub(super) fn value(&mut self, term: Term, span: Span) -> Checked<Expr> {
        let problem = match term {
            Term::Number(value) => return Ok(value),
            Term::Object(Object { variable, offset, shape, .. }) if shape.is_empty() => {
                let declared = &self.model.variables[variable];
                let kind = match (declared.storage, offset.bits()) {
                    (Storage::Constant, Some(at)) => {
                        ExprKind::Constant(declared.initial[at as usize])
                    }
                    _ => ExprKind::Read(Place { variable, index: offset.into() }),
                };
                return Ok(Expr { ty: declared.ty, span, kind });
            }
            Term::Cell(path) => {
                let neighbour = self.neighbour(&path.who, span)?;
                let (substate, element) = self.element(&path, span)?;
                return Ok(self.at_neighbour(neighbour, |neighbour| {
                    let kind =
                        ExprKind::Cell { neighbour, substate, element: element.clone().into() };
                    Expr { ty: self.model.substates[substate].ty, span, kind }
                }));
            }
            // Cells print after the step, so they can only trust that a file will be open.
            Term::Stream(_) if self.side == Side::Cell => return Ok(Expr::int(1, span)),
            Term::Stream(stream) => {
                let answer = self.local("", Ty::I32, 1);
                self.body.push(Stmt::Ask(answer, Question::IsOpen(stream)));
                return Ok(self.read(answer, span));
            }
            Term::Object(_) | Term::Pointer(_) => {
                "CARPET has no pointer arithmetic: this needs an index or `*` to be a number"
            }
            Term::OpenFile { .. } => "assign this to a `FILE *` variable",
            Term::Text(_) => "a string is not a number",
            Term::Structure(_) => "a structure is not a number: name one of its members",
            Term::Type(_) | Term::Tag(_) => "a type is not a number",
            Term::Void | Term::Unknown => "this gives no value",
        };
        Err(self.error(span, problem))
    }

    /// The place that an assignment to `target` writes.
    pub(super) fn writable(&mut self, target: &Term, span: Span) -> Checked<Place> {
        let (problem, help) = match target {
            Term::Object(object) if object.shape.is_empty() => {
                let variable = &mut self.model.variables[object.variable];
                let name = variable.name.clone();
                match (variable.storage, self.side) {
                    _ if object.is_const => (format!("`{name}` is constant"), None),
                    (Storage::Parameter, Side::Cell) => {
                        let help = format!("steering can, with `cpt_set_param(&{name}, value)`");
                        (format!("a cell cannot change the parameter `{name}`"), Some(help))
                    }
                    (storage, side) => {
                        variable.is_steered |= storage != Storage::Local && side == Side::Steering;
                        if (storage, side) == (Storage::Shared, Side::Cell) {
                            variable.storage = Storage::Scratch;
                            self.make_scratch(object.variable, span)?;
                        }
                        let index = object.offset.clone().into();
                        return Ok(Place { variable: object.variable, index });
                    }
                }
            }
            Term::Cell(_) => {
                ("a substate cannot be assigned".into(), Some("use `update(cell_h, value)`".into()))
            }
            Term::Structure(it) if it.shape.is_empty() => {
                ("a structure is not a number: name one of its members".into(), None)
            }
            Term::Pointer(_) | Term::Object(_) | Term::Structure(_) => {
                ("CARPET has no pointer arithmetic, and cannot assign an array".into(), None)
            }
            _ => ("this is not a variable".into(), None),
        };
        Err(self.error_with(span, problem, help))
    }

    fn make_scratch(&mut self, variable: usize, span: Span) -> Checked<()> {
        let is_it = |term: &Term| match term {
            Term::Object(object) => object.variable == variable,
            Term::Structure(aggregate) => aggregate.has_variable(variable),
            _ => false,
        };
        if self.statics.values().any(is_it) {
            let help = "keep it in a substate".to_owned();
            return Err(self.error_with(span, "a cell cannot write a `static` local", help));
        }
        self.reserve(self.model.variables[variable].length, span)
    }

    pub(super) fn address(&mut self, operand: &ast::Expr) -> Checked<Term> {
        match self.term(operand)? {
            Term::Object(object) if object.shape.is_empty() => Ok(Term::Pointer(object)),
            array @ Term::Object(_) => Ok(array),
            Term::Structure(aggregate) => Ok(Term::Structure(aggregate.address())),
            _ => Err(self.error(operand.span, "only a variable has an address")),
        }
    }
}
