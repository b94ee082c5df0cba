//! Turns a made-up Markdown document into HTML.

include!("driver.rs");

use pulldown_cmark::{Options, Parser, html};

const BLOCKS: [&str; 8] = ["\n\n## ", "\n\n", "\n\n", "\n- ", "\n  1. ", "\n\n> ", "\n\n| a | b |\n|---|--:|\n| ", "\n\n    "];
const SPANS: [[&str; 2]; 7] =
    [["*", "*"], ["**", "**"], ["`", "`"], ["[", "](/a?b=c&d)"], ["~~", "~~"], ["<b>", "</b> &amp;"], ["\"", "\" --"]];

fn round(random: &mut Random, checksum: &mut impl Hasher) {
    let mut text = String::new();
    for _ in 0..2000 {
        text += BLOCKS[random.below(BLOCKS.len())];
        for _ in 0..3 + random.below(30) {
            let [before, after] = SPANS.get(random.below(40)).unwrap_or(&["", ""]);
            text += &[before, random.word().as_str(), after, " "].concat();
        }
    }
    for options in [Options::empty(), Options::all()].repeat(4) {
        let mut page = String::new();
        html::push_html(&mut page, Parser::new_ext(&text, options));
        page.hash(checksum);
    }
}
