//! Runs each file of IR text in `passes/` through the pass that it is named after, and compares with a snapshot.

#[test]
fn each_pass_gives_its_snapshot() {
    insta::glob!("passes/*.ir", |path| {
        let pass = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let text = thinweld_lto::optimise_to_text("input", &std::fs::read(path).unwrap(), &[pass], 2);
        insta::assert_snapshot!(text.unwrap());
    });
}
