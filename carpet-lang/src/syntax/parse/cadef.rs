//! The syntax tree of `cadef`.

use super::{Pair, Parts, Rule, Tree};
use crate::syntax::ast::{Bounds, Definition, Expr, Name, Neighbourhood, Offset};

impl Tree<'_> {
    pub(super) fn definition(&self, pair: Pair) -> Definition {
        let rule = pair.as_rule();
        let mut parts = Parts::of(pair);
        match rule {
            Rule::dimension => Definition::Dimension(self.expression(parts.one())),
            Rule::radius => Definition::Radius(self.expression(parts.one())),
            Rule::threshold => Definition::Threshold(self.expression(parts.one())),
            Rule::domain => Definition::Domain(self.name(parts.one())),
            Rule::lattice => Definition::Lattice(self.name(parts.one())),
            Rule::map_unit => Definition::MapUnit(self.name(parts.one())),
            Rule::clock => Definition::Clock {
                parameter: self.name(parts.one()),
                unit: self.name(parts.one()),
            },
            Rule::boundary => Definition::Boundary(parts.rest().map(|p| self.name(p)).collect()),
            Rule::state => Definition::State(parts.rest().map(|p| self.declaration(p)).collect()),
            Rule::parameter => {
                Definition::Parameters(parts.rest().map(|p| self.declaration(p)).collect())
            }
            Rule::neighbor => {
                Definition::Neighbourhoods(parts.rest().map(|p| self.neighbourhood(p)).collect())
            }
            Rule::region => Definition::Regions(parts.rest().map(|p| self.region(p)).collect()),
            _ => Definition::Deterministic,
        }
    }

    fn neighbourhood(&self, pair: Pair) -> Neighbourhood {
        let mut parts = Parts::of(pair);
        let name = self.name(parts.one());
        let count = parts.maybe(Rule::extent).and_then(|extent| self.optional(extent));
        let shape = parts.maybe(Rule::shape).map(Parts::of);
        let shape = shape.map(|mut shape| (self.name(shape.one()), self.expression(shape.one())));
        let offsets = parts.rest().map(|offset| {
            let span = self.span(&offset);
            let mut parts = Parts::of(offset);
            let components = parts.many(Rule::assignment).map(|p| self.expression(p)).collect();
            Offset { span, components, alias: parts.maybe(Rule::name).map(|p| self.name(p)) }
        });
        Neighbourhood { name, count, shape, offsets: offsets.collect() }
    }

    fn region(&self, pair: Pair) -> (Name, Bounds) {
        let is_timed = pair.as_rule() == Rule::timed_box;
        let mut parts = Parts::of(pair);
        let name = self.name(parts.one());
        let bounds = match is_timed {
            true => Bounds::Timed(parts.rest().map(|p| self.expression(p)).collect()),
            false => Bounds::Intervals(parts.rest().map(|p| self.interval(p)).collect()),
        };
        (name, bounds)
    }

    fn interval(&self, pair: Pair) -> [Option<Expr>; 2] {
        let mut parts = Parts::of(pair);
        let first = parts.maybe(Rule::assignment).map(|p| self.expression(p));
        let last = match parts.maybe(Rule::to) {
            Some(_) => parts.maybe(Rule::assignment).map(|p| self.expression(p)),
            None => first.clone(),
        };
        [first, last]
    }
}
