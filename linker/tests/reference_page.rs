use std::path::Path;
use thinweld::options::{manual_page, reference_page};

#[test]
fn the_reference_pages_match_the_option_table() {
    for (name, expected) in [("options.md", reference_page()), ("thinweld.1", manual_page())] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, &expected).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == expected, "run UPDATE_DOCS=1 cargo test -p thinweld");
    }
}
