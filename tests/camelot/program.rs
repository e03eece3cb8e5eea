//! A generated automaton, and its two spellings: CARPET and plain C.
//!
//! Code is held as one text for both. `‹this›` is only for CARPET, `«this»` only for C.

use std::path::PathBuf;

use crate::harness::Scratch;
use crate::scenario::Subject;

/// Every program has these parameters, and a start that both languages can compute.
const PARAMETERS: &str = "gain 0.6, bias = 2, rate[3] {1, 0.5, 4}; double dt 0.1; int level 2";
const C_PARAMETERS: &str = "float gain = 0.6, bias = 2, rate[3] = {1, 0.5, 4}; double dt = 0.1;";
const NOISE: &str = "int noise(int salt) {
    unsigned h = GetX * 7919u + GetY * 104729u + GetZ * 1299709u + (salt * 4 + level) * 15485863u;
    h = (h ^ h >> 15) * 0x85ebca6bu;
    h = (h ^ h >> 13) * 0xc2b2ae35u;
    return h >> 8;
    }\n";

#[derive(Default)]
pub struct Program {
    pub dimension: usize,
    /// The neighbour list `near`.
    pub offsets: Vec<[i32; 3]>,
    /// `moore(2)`, say. Without it the offsets are written out, with aliases `N0`, `N1`, ….
    pub shorthand: Option<String>,
    /// The first is the rule's main one.
    pub substates: Vec<Variable>,
    pub declarations: String,
    /// These follow their callers in CARPET.
    pub functions: String,
    pub init: String,
    pub processes: Vec<String>,
    /// Only CARPET gets these. The process of this number repeats until stable.
    pub repeating: Option<usize>,
    pub is_hexagonal: bool,
    pub regions: String,
    pub steering: String,
    /// See [`Subject::updates`].
    pub updates: usize,
}

#[derive(Clone)]
pub struct Variable {
    pub number_type: &'static str,
    pub name: String,
    pub extents: Vec<usize>,
}

impl Variable {
    pub fn new(number_type: &'static str, name: &str, extents: &[usize]) -> Self {
        Self { number_type, name: name.into(), extents: extents.into() }
    }

    pub fn brackets(&self) -> String {
        self.extents.iter().map(|extent| format!("[{extent}]")).collect()
    }

    pub fn declaration(&self) -> String {
        format!("{} {}{}", self.number_type, self.name, self.brackets())
    }
}

impl Program {
    /// Writes `model.cpt`.
    pub fn install(&self, scratch: &Scratch) -> Subject {
        let Self { dimension, declarations, functions, init, regions, .. } = self;
        let state: Vec<_> = self.substates.iter().map(Variable::declaration).collect();
        let listed = self.offsets.iter().enumerate();
        let listed: Vec<_> = listed.map(|(i, at)| format!("{:?}N{i}", &at[..*dimension])).collect();
        let near = match &self.shorthand {
            Some(shorthand) => format!(" = {shorthand}"),
            None => format!("[{}] ({})", listed.len(), listed.join(", ")),
        };
        let lattice = if self.is_hexagonal { "lattice hexagonal;\n" } else { "" };
        let mut text = format!(
            "#include <math.h>\ncadef {{\ndimension {dimension};\n{lattice}state ({});\n\
             neighbor near{near};\nparameter ({PARAMETERS});\n{regions}}}\n\
             {declarations}{NOISE}init {{\n{init}}}\n",
            state.join("; ")
        );
        for (i, body) in self.processes.iter().enumerate() {
            let head = if self.processes.len() > 1 { format!("process p{i} ") } else { "".into() };
            let until = if self.repeating == Some(i) { "until stable " } else { "" };
            text += &format!("{head}{until}{{\n{body}}}\n");
        }
        if !self.steering.is_empty() {
            text += &format!("steering {{\n{}}}\n", self.steering);
        }
        scratch.write("model.cpt", spell(&(text + functions), ['«', '»']));
        Subject {
            file: "model.cpt".into(),
            dimension: *dimension,
            substates: self.substates.iter().map(|substate| substate.name.clone()).collect(),
            map_layer: "ground".into(),
            has_level: true,
            is_hexagonal: self.is_hexagonal,
            updates: self.updates,
        }
    }

    /// The executable's arguments are described in `whole_grid.c`.
    pub fn compile_as_c(&self, scratch: &Scratch) -> PathBuf {
        let Self { dimension, declarations, functions, init, .. } = self;
        let entry = |s: &Variable| format!(" X({}, {}, {})", s.number_type, s.name, s.brackets());
        let substates: String = self.substates.iter().map(entry).collect();
        let offsets = format!("{:?}", self.offsets).replace('[', "{").replace(']', "}");
        scratch.write(
            "cadef.h",
            format!(
                "#define DIMENSION {dimension}\n#define SUBSTATES(X){substates}\n\
                 const int offsets[][3] = {offsets};\n{C_PARAMETERS}\n"
            ),
        );
        let mut text = format!("{declarations}{NOISE}{functions}void init(void) {{\n{init}}}\n");
        let mut names = String::new();
        for (i, body) in self.processes.iter().enumerate() {
            text += &format!("void p{i}(void) {{\n{body}}}\n");
            names += &format!("p{i}, ");
        }
        text += &format!("void (*processes[])(void) = {{{names}0}};\n");
        scratch.write("rule.h", spell(&text, ['‹', '›']));
        scratch.write("whole_grid.c", include_str!("whole_grid.c"));
        scratch.compile_c("whole_grid")
    }

    /// A neighbour's substate, in one of CARPET's three spellings.
    pub fn neighbour(&self, name: &str, index: &str, spelling: u8) -> String {
        let has_alias = self.shorthand.is_none() && index.parse::<usize>().is_ok();
        match spelling % 3 {
            0 if has_alias => format!("‹N{index}_{name}›«near_{name}[{index}]»"),
            1 => format!("near_{name}[{index}]"),
            _ => format!("near«_{name}»[{index}]‹_{name}›"),
        }
    }
}

/// Drops the other language's spans, which may nest, and indents for whoever reads a failure.
fn spell(text: &str, [open, close]: [char; 2]) -> String {
    let mut hidden = 0;
    let kept = text.chars().filter(|&c| {
        hidden += i32::from(c == open) - i32::from(c == close);
        hidden == 0 && c.is_ascii()
    });
    let (mut depth, mut indented) = (0, String::new());
    for line in kept.collect::<String>().lines().map(str::trim).filter(|line| !line.is_empty()) {
        depth -= usize::from(line.starts_with('}'));
        indented += &format!("{}{line}\n", "  ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
    }
    indented
}
