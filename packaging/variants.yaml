python: ["3.13"]
c_compiler_version: ["14"]
rust_compiler_version: ["1.95"]
