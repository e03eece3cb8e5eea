//! The automaton that `cadef` describes.

use super::initialiser::Contents;
use super::names::{Object, Term, Who};
use super::types::Type;
use super::{Checked, Checker, Reported, Side};
use crate::diagnostic::counted;
use crate::ir::{
    Boundary, Expr, FieldId, Fields, Input, MapUnit, Neighbour, Offset, Region, Storage, Substate,
    Ty, Variable,
};
use crate::limits;
use crate::source::Span;
use crate::syntax::ast::{self, Bounds, Declaration, Declarator, Definition, Item, Name};

const MOST_PARTS_OF_BOUND: usize = 32;

impl Checker<'_> {
    /// Fails only if the rest of the model cannot be checked in any useful way.
    pub(super) fn cadef(&mut self, span: Span, definitions: &[(Span, Definition)]) -> Checked<()> {
        let (mut dimension, mut radius) = (None, None);
        for (span, definition) in definitions {
            let (setting, value) = match definition {
                Definition::Dimension(value) => (&mut dimension, self.whole_number(value, 1, 3)?),
                Definition::Radius(value) => {
                    (&mut radius, self.whole_number(value, 0, limits::RADIUS)?)
                }
                _ => continue,
            };
            if setting.replace(value).is_some() {
                self.error(*span, "this is declared twice");
            }
        }
        let dimension = dimension.ok_or_else(|| self.error(span, "`cadef` needs a `dimension`"))?;
        self.model.dimension = dimension as usize;
        let mut lattices = definitions.iter().filter_map(|(span, definition)| match definition {
            Definition::Lattice(word) => Some((span, word)),
            _ => None,
        });
        lattices.next().map_or(Ok(()), |(_, word)| self.lattice(word))?;
        if let Some((span, _)) = lattices.next() {
            self.error(*span, "this is declared twice");
        }
        self.define_who("cell", Who::One(Neighbour::At([0; 3])));
        let all = Name { text: "All".into(), span };
        let mut outcomes = vec![self.region(&all, &Bounds::Intervals(vec![]))];
        for (span, definition) in definitions {
            match definition {
                Definition::State(groups) => {
                    outcomes
                        .extend(members(groups).map(|(group, each)| self.substate(group, each)));
                }
                Definition::Parameters(groups) => {
                    for (group, declarator) in members(groups) {
                        let term = self.parameter(group, declarator).unwrap_or(Term::Unknown);
                        self.bind(&declarator.name, term);
                    }
                }
                Definition::Neighbourhoods(lists) => {
                    outcomes.extend(lists.iter().map(|list| self.neighbourhood(list, radius)));
                }
                Definition::Regions(regions) => {
                    outcomes.extend(regions.iter().map(|(name, bounds)| self.region(name, bounds)));
                }
                Definition::Boundary(words) => {
                    let words: Vec<_> = words.iter().map(|word| &*word.text).collect();
                    match Boundary::per_axis(&words, self.model.dimension) {
                        Ok(axes) if self.model.boundary.is_none() => {
                            self.model.boundary = Some(axes)
                        }
                        Ok(_) => drop(self.error(*span, "this is declared twice")),
                        Err(message) => drop(self.error(*span, message)),
                    }
                }
                Definition::MapUnit(word) => match &*word.text.to_lowercase() {
                    "metres" | "meters" => self.model.map_unit = MapUnit::Metres,
                    "own" => self.model.map_unit = MapUnit::Own,
                    _ => drop(self.error(word.span, "expected `metres` or `own`")),
                },
                _ => {}
            }
        }
        outcomes.into_iter().collect::<Checked<()>>()?;
        if self.model.substates.is_empty() {
            return Err(self.error(span, "`cadef` needs a `state`"));
        }
        for (_, definition) in definitions {
            if let Definition::Domain(name) = definition {
                self.model.domain = self.substate_named(&name.text, name.span).ok();
            }
        }
        Ok(())
    }

    /// Checks `clock`, once it is known what steering writes.
    pub(super) fn clock(&mut self, items: &[Item]) {
        for item in items {
            let Item::Cadef(_, definitions) = item else { continue };
            for (span, definition) in definitions {
                let Definition::Clock { parameter, unit } = definition else { continue };
                let is_it = |it: &Variable| it.name == parameter.text && it.length == 1;
                let is_clock = parameter.text == "step"
                    || self.model.parameters().any(|it| is_it(it) && it.is_steered);
                match unit.text.parse() {
                    Err(cause) => drop(self.error(unit.span, cause)),
                    Ok(_) if !is_clock => {
                        let cause = "a clock is `step`, or a parameter that steering moves on";
                        self.error(parameter.span, cause);
                    }
                    Ok(unit) => {
                        if self.model.clock.replace((parameter.text.clone(), unit)).is_some() {
                            self.error(*span, "this is declared twice");
                        }
                    }
                }
            }
        }
    }

    /// `threshold` is checked and then ignored.
    pub(super) fn thresholds(&mut self, items: &[Item]) {
        for item in items {
            let Item::Cadef(_, definitions) = item else { continue };
            for (_, definition) in definitions {
                if let Definition::Threshold(condition) = definition {
                    self.routine(Side::Cell, 0, |checker| drop(checker.truth(condition)));
                }
            }
        }
    }

    fn substate(&mut self, group: &Declaration, declarator: &Declarator) -> Checked<()> {
        let Name { text: name, span } = declarator.name.clone();
        let ty = self.number_type(&group.specifiers)?;
        let shape = self.extents(
            &Type::Number(ty),
            declarator,
            declarator.initialiser.as_ref().map(|_| 1),
        )?;
        let first = FieldId::new(self.model.fields().count);
        let fields = Fields { first, count: shape.iter().product() };
        let is_plain = declarator.stars == 0 && declarator.formals.is_none() && ty != Ty::Bool;
        let problem = if !is_plain || shape.len() > 1 {
            "a substate is a `char`, `short`, `int`, `long`, `float` or `double`, or a row of them"
                .into()
        } else if declarator.initialiser.is_some() {
            "substates start at 0; `init` can set them".into()
        } else if self.model.substate(&name).is_some() {
            format!("`{name}` is declared twice")
        } else if fields.indices().end > limits::FIELDS {
            format!("a cell's state holds at most {} numbers", limits::FIELDS)
        } else {
            self.model.substates.push(Substate { name, ty, is_array: !shape.is_empty(), fields });
            return Ok(());
        };
        Err(self.error(span, problem))
    }

    fn parameter(&mut self, group: &Declaration, declarator: &Declarator) -> Checked<Term> {
        let is_typed = !group.specifiers.words.is_empty() || group.specifiers.alias.is_some();
        let ty = if is_typed { self.number_type(&group.specifiers)? } else { Ty::F32 };
        let (name, is_open) = (&declarator.name, matches!(declarator.extents.first(), Some(None)));
        let Contents { mut shape, values } = match declarator.initialiser {
            Some(_) => self.contents(&Type::Number(ty), declarator, true)?,
            None => Contents {
                shape: self.extents(&Type::Number(ty), declarator, Some(1))?,
                values: vec![],
            },
        };
        let wanted = self.model.overrides.lengths.iter().find(|it| is_open && it.0 == name.text);
        let is_empty = is_open && wanted.is_none() && declarator.initialiser.is_none();
        if let Some(&(_, length)) = wanted {
            if length > limits::TABLE_LENGTH {
                let most = limits::TABLE_LENGTH;
                return Err(
                    self.error(name.span, format!("an array holds at most {most} elements"))
                );
            }
            shape[0] = length.div_ceil(shape[1..].iter().product()).max(1);
        }
        let length: usize = shape.iter().product();
        self.spend(length / 8, name.span)?;
        let mut initial = vec![0; length];
        for (_, at, value) in values.into_iter().filter(|it| it.1 < length) {
            initial[at] = value.bits().unwrap_or_default();
        }
        let variable = self.initialised(&name.text, ty, Storage::Parameter, initial);
        self.model.open_arrays.extend(is_open.then_some(variable));
        self.model.empty_arrays.extend(is_empty.then_some(variable));
        Ok(Term::Object(Object::whole(variable, shape)))
    }

    fn neighbourhood(&mut self, list: &ast::Neighbourhood, radius: Option<i64>) -> Checked<()> {
        let name = &list.name;
        let offsets = match &list.shape {
            Some((shape, distance)) => self.shape(shape, distance)?,
            None => {
                list.offsets.iter().map(|offset| self.offset(offset)).collect::<Checked<_>>()?
            }
        };
        let is_far = |offset: &Offset| {
            offset.iter().any(|&d| radius.is_some_and(|r| i64::from(d).abs() > r))
        };
        if let Some(far) = offsets.iter().position(is_far) {
            let span = list.offsets.get(far).map_or(name.span, |offset| offset.span);
            self.error(
                span,
                format!("this reaches beyond the radius, {}", radius.unwrap_or_default()),
            );
        }
        if let Some(count) = &list.count
            && self.whole_number(count, 0, i32::MAX.into())? != offsets.len() as i64
        {
            self.error(
                count.span,
                format!("`{}` lists {}", name.text, counted(offsets.len(), "offset")),
            );
        }
        self.new_who(name, Who::Neighbourhood(self.model.neighbourhoods.len()))?;
        for (written, &offset) in list.offsets.iter().zip(&offsets) {
            let Some(alias) = &written.alias else { continue };
            match self.who(&alias.text) {
                Some(Who::One(Neighbour::At(first))) if first == offset => {}
                Some(Who::One(_)) => {
                    self.warn(
                        alias.span,
                        format!("`{}` stands twice; the first counts", alias.text),
                    );
                }
                _ => self.new_who(alias, Who::One(Neighbour::At(offset)))?,
            }
        }
        self.add_neighbourhood(&name.text, offsets);
        Ok(())
    }

    fn new_who(&mut self, name: &Name, who: Who) -> Checked<()> {
        if self.who(&name.text).is_some() && name.text != "All" {
            return Err(self.error(name.span, format!("`{}` is declared twice", name.text)));
        }
        self.define_who(&name.text, who);
        Ok(())
    }

    fn region(&mut self, name: &Name, written: &Bounds) -> Checked<()> {
        let whole_axis =
            |axis| [Expr::int(1, name.span), Expr::input(Input::Size(axis), name.span)];
        let (mut bounds, mut active) = ([0, 1, 2].map(whole_axis), None);
        match written {
            Bounds::Intervals(intervals) if intervals.len() <= 3 => {
                for (axis, interval) in intervals.iter().enumerate() {
                    for (bound, written) in bounds[axis].iter_mut().zip(interval) {
                        if let Some(written) = written {
                            *bound = self.bound(written, whole_axis(axis))?;
                        }
                    }
                }
            }
            Bounds::Timed(numbers) if matches!(numbers.len(), 6 | 9) => {
                for (index, written) in numbers[..6].iter().enumerate() {
                    bounds[index / 2][index % 2] = self.bound(written, whole_axis(index / 2))?;
                }
                if let [first, last, period] = &numbers[6..] {
                    let [first, last, period] = [first, last, period].map(|number| {
                        self.whole_number(number, 0, i32::MAX.into()).map(|n| n as i32)
                    });
                    active = Some([first?, last?, period?.max(1)]);
                }
            }
            Bounds::Intervals(_) => {
                return Err(self.error(name.span, "a region has at most three axes"));
            }
            Bounds::Timed(_) => {
                let message =
                    "expected x1, x2, y1, y2, z1, z2, then first step, last step and period";
                return Err(self.error(name.span, message));
            }
        }
        // Old programs fill the axes that they do not use with 0 as often as with 1.
        (self.model.dimension..3).for_each(|axis| bounds[axis] = whole_axis(axis));
        self.new_who(name, Who::Region(self.model.regions.len()))?;
        self.model.regions.push(Region { name: name.text.clone(), bounds, active });
        Ok(())
    }

    fn bound(&mut self, written: &ast::Expr, [start, end]: [Expr; 2]) -> Checked<Expr> {
        let ends = [("start".into(), Term::Number(start)), ("end".into(), Term::Number(end))];
        self.frame.scopes.push(ends.into());
        let (effects, value) = self.capture(|checker| checker.number(written));
        self.frame.scopes.pop();
        let (value, mut is_fixed) = (value?, effects.is_empty());
        let mut parts = 0;
        value.walk(&mut |part| {
            parts += 1;
            use crate::ir::ExprKind::{Apply, Constant, Input as Reads};
            is_fixed &= matches!(part.kind, Constant(_) | Apply(..) | Reads(Input::Size(_)));
        });
        if !is_fixed || value.ty.is_float() {
            self.error(written.span, "a bound is made of whole numbers, `start` and `end`");
            return Err(Reported);
        }
        // Every `InRegion` and `Distance` copies it.
        if parts > MOST_PARTS_OF_BOUND {
            return Err(self.error(written.span, "this bound is too long"));
        }
        Ok(value.to(Ty::I32))
    }
}

fn members(groups: &[Declaration]) -> impl Iterator<Item = (&Declaration, &Declarator)> {
    groups.iter().flat_map(|group| group.declarators.iter().map(move |each| (group, each)))
}
