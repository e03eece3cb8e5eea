//! Programs in the style of the original CAMELot, and the limits on what a model may write.

use std::fs;

use crate::outputs::{PLACEMENTS, with_model};

const HEADER: &str = "cadef\n{\n\tdimension 3;\n\tradius 1;\n\tstate (double theta, dt_max);
\tneighbor cross[2] ([0,0,-1]Up, [0,0,1]Down);\n\tparameter (dt 0.125);\n\tdeterministic;\n}\n";

const VARIABLES: &str = "#include \"math.h\"\n#include <stdio.h>\n#define PIANO 2
/* umidit\u{e0} del suolo */\nFILE *stream, *fopen();\nchar nome[40];\ndouble tempo;
double flusso();\nvoid calcola();\n";

const FUNCTIONS: &str = r#"
double flusso(a, b)
double a, b;
{
	return (a - b) / 3;
}

void calcola()
{
	register int primo = GetX == 1 && GetY == 1;
	if (step == 0) update(cell_theta, GetX * 0.1 + GetY - GetZ * GetZ);
	else update(cell_theta, cell_theta + dt * (flusso(Up_theta, cell_theta) - flusso(cell_theta, Down_theta)));
	update(cell_dt_max, 1 / (2 + fabs(cell_theta)));
	if (step == 11 && GetZ == PIANO) {
		if (primo) {
			sprintf(nome, "piano%03d.txt", step);
			stream = fopen(nome, "w");
		}
		fprintf(stream, "%3d\t%-4d%+.12e%c", GetX, GetY, cell_theta, GetX == DimX ? '\n' : ' ');
		if (GetX == DimX && GetY == DimY) fclose(stream);
	}
}
"#;

const STEERING: &str = r#"
	double minimo;
	char file[30];
	minimo = region_min(All, dt_max);
	cpt_set_param(&dt, minimo);
	tempo += dt;
	printf("%5d %g %10.4f %e %#x %s 100%%\n", step, dt, tempo, minimo, step, "ok");
	if (step % 8 == 0) {
		sprintf(file, "%s%d.txt", "tempo", step / 16);
		if ((stream = fopen(file, "a")) == NULL) printf("errore\n");
		fprintf(stream, "%lf\n", tempo);
		fclose(stream);
	}
"#;

const PLAIN_LOOP: &str = r#"
enum { DimX = 260, DimY = 3, DimZ = 5 };
int GetX, GetY, GetZ, step;
float dt = 0.125;
struct { struct { double theta, dt_max; } at[DimZ][DimY][DimX]; } grids[2], *old = grids;
#define AT(z) old->at[(GetZ - 1 + z + DimZ) % DimZ][GetY - 1][GetX - 1]
#define cell_theta AT(0).theta
#define cell_dt_max AT(0).dt_max
#define Up_theta AT(-1).theta
#define Down_theta AT(1).theta
#define update(cell, value) ({ double v = value; old++; cell = v; old--; })
#define EACH for (GetZ = 1; GetZ <= DimZ; GetZ++) for (GetY = 1; GetY <= DimY; GetY++) \
  for (GetX = 1; GetX <= DimX; GetX++)
#define region_min(r, s) ({ double m = 1e9; EACH m = fmin(m, cell_dt_max); m; })
#define cpt_set_param(at, value) (*(at) = (value))
"#;

#[test]
fn a_soil_model_prints_what_gcc_prints() {
    let model = format!(
        "{HEADER}{VARIABLES}{{\n\tcalcola();\n}}{FUNCTIONS}steering\n{{{STEERING}}}\nendsteering"
    );
    let latin1: Vec<_> = model.replace('\n', "\r\n").chars().map(|c| c as u8).collect();
    let scratch = with_model("soil", latin1);
    scratch.write("m.cnf", "260 3 5\r\n1 1\r\n");
    let main = format!(
        "int main() {{ for (; step < 20; step++) {{ EACH calcola(); grids[0] = grids[1]; {STEERING} }} }}"
    );
    scratch.write("plain.c", format!("{VARIABLES}{PLAIN_LOOP}{FUNCTIONS}{main}"));
    let text = scratch.execute(scratch.compile_c("plain"), "").succeeded().stdout;
    for (i, placement) in PLACEMENTS.iter().enumerate() {
        let run = format!("run m.cpt -q --steps 20 --out out{i} {placement}");
        let command = scratch.camelot(&run).succeeded().printed(&text).command;
        for name in ["piano011.txt", "tempo0.txt", "tempo1.txt"] {
            let found = scratch.read(&format!("out{i}/{name}"));
            assert!(found == scratch.read(name), "{name} differs\n{command}");
        }
    }
}

#[test]
fn a_model_writes_only_new_files_inside_its_folder() {
    let scratch = with_model("confined", "");
    fs::create_dir(scratch.path("out")).unwrap();
    std::os::unix::fs::symlink("..", scratch.path("out/up")).unwrap();
    std::os::unix::fs::symlink("../kept.txt", scratch.path("out/link")).unwrap();
    std::os::unix::fs::symlink("../new.txt", scratch.path("out/dangling")).unwrap();
    let absolute = scratch.path("new.txt").display().to_string();
    let mut wrong = Vec::new();
    for (out, name, mode) in [
        ("out", "../new.txt", "w"),
        ("out", &absolute, "w"),
        ("out", "up/new.txt", "w"),
        ("out", "link", "a"),
        ("out", "dangling", "w"),
        (".", "kept.txt", "r"),
        (".", "m.cpt", "w"),
        (".", "m.cnf", "w"),
        (".", "part.h", "w"),
        (".", "run.toml", "w"),
        (".", "./h.csv", "a"),
        (".", "series.csv", "w"),
        (".", "q.csv", "w"),
    ] {
        let model = format!(
            "#include \"part.h\"\ncadef {{ dimension 2; state (int h); parameter (p 0, q[2]); }} {{ }}
             steering {{ FILE *f = fopen(\"{name}\", \"{mode}\"); fprintf(f, \"x\"); fclose(f); }}"
        );
        let inputs = [
            ("m.cpt", model.as_str()),
            ("m.cnf", "2 1 1\n"),
            ("part.h", "#define A 1\n"),
            ("run.toml", "model = 'm.cpt'\nsteps = 1\nbackend = 'interpreter'\n"),
            ("h.csv", "1,2\n"),
            ("series.csv", "step,p\n0,1\n"),
            ("q.csv", "q\n1\n2\n"),
            ("kept.txt", "kept"),
        ];
        inputs.iter().for_each(|(name, text)| scratch.write(name, text));
        let load = if name == "m.cnf" { "" } else { "--load h=h.csv" };
        let run = format!("run run.toml {load} --series p=series.csv --set q=@q.csv --out {out}");
        let outcome = scratch.camelot(&run);
        let kept = inputs.iter().all(|(name, text)| scratch.read(name) == *text);
        let refused = outcome.code == Some(1) && outcome.stderr.contains("m.cpt:3");
        if !kept || !refused || fs::remove_file(scratch.path("new.txt")).is_ok() {
            wrong.push(format!("the model opened {name}\n{outcome}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn latin1_text_is_printed_as_it_stands() {
    let scratch = with_model(
        "latin1",
        b"cadef { dimension 1; state (int h); } { }
          steering { FILE *f = fopen(\"o.txt\", \"w\"); fprintf(f, \"umidit\xe0\"); fclose(f); }",
    );
    scratch.camelot("run m.cpt --size 1 --steps 1").succeeded();
    assert_eq!(fs::read(scratch.path("o.txt")).unwrap(), b"umidit\xe0");
}
