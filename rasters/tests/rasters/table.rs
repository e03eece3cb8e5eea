use super::*;

#[test]
fn every_spelling_gives_the_same_grid() {
    for text in [
        "1,2.5,3\n4,nan,6\n",
        "\u{feff}1, 2.5, 3\r\n\r\n4, NA, 6",
        "1,2.5,3\r4,,6\r",
        "1,2.5,3,\n4,nan,6,\n",
        "sep=;\n1;2,5;3\n4;;6\n",
        "1\t2.5\t3\n4\t\t6\n",
        "  1  2,5  3 \n4\tnan 6\n\x1a",
        "\"1\",\"2,5\",\"3\"\n4,nan,6\n",
        "# 2 3\nDepth in 2024\nleft,middle,right\n1,2.5,3\n4,nan,6\n,,\n",
        "\"V1\" \"V2\" \"V3\"\n\"1\" 1 2.5 3\n\"2\" 4 NA 6\n",
        ",0,1,2\n0,1,2.5,3\n1,4,,6\n",
        "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",1,2.5,3\n\"2\",4,NA,6\n",
    ] {
        for name in ["a.csv", "a.txt"] {
            assert_eq!(shown(name, text), "[2, 3] [1.0, 2.5, 3.0, 4.0, NaN, 6.0]", "{text:?}");
        }
    }
}

#[test]
fn an_empty_border_is_missing_cells() {
    assert_eq!(shown("a.csv", ",,\n,5,\n"), "[2, 3] [NaN, NaN, NaN, NaN, 5.0, NaN]");
}

#[test]
fn faults_name_their_place_and_cause() {
    for (text, expected) in [
        ("1,2,3\n4,5", "line 1 has 3 values, but line 2 has 2"),
        ("1,2,3\r\n\r\n4,5\r\n", "line 1 has 3 values, but line 3 has 2"),
        ("1,2 m,3\n4,5,6\n", "line 1, field 2: `2 m` is not a number"),
        ("1,x,3\n4,5,6\n", "line 1, field 2: `x` is not a number"),
        ("1,\"2,500\"\n", "line 1, field 2: `2,500` may have a decimal or a thousands comma"),
        ("", "this is not a grid"),
        ("name,age\n", "this is not a grid"),
        (&"1,".repeat(9 << 20), "line 1 is over 16 MB long"),
    ] {
        let error = shown("a.csv", text);
        assert!(error.starts_with(expected), "{error}");
    }
}
