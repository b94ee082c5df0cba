//! An app as Xcode builds it for debugging: a framework, the app's code in a dylib, a stub executable and a test bundle.

use anyhow::Result;
use thinweld_tests::process::text;

use crate::{Workshop, assert_has};

const KIT: &str = r#"
#import <Foundation/Foundation.h>
@interface Counter : NSObject
- (int)next;
@end
"#;

const APP: &str = r#"
#include <stdio.h>
int app_value(void) { return [[Counter new] next]; }
__attribute__((visibility("hidden"))) int main(void) { return printf("app %d\n", app_value()) < 0; }
"#;

/// Like Xcode's, it finds the real entry point by the name that is stored in one of its sections.
const STUB: &str = r#"
#include <dlfcn.h>
#include <stdio.h>
extern const char entry __asm__("section$start$__TEXT$__debug_entry");
int __debug_blank_executor_main(int count, char **words) {
  if (count > 1) return printf("test %d\n", ((int (*)(void))dlsym(dlopen(words[1], RTLD_NOW), "test"))()) < 0;
  return ((int (*)(void))dlsym(RTLD_DEFAULT, &entry))();
}
"#;

fn link(shop: &Workshop, name: &str, output: &str, arguments: &str) -> Result<()> {
    shop.write(&format!("{name}.LinkFileList"), shop.fill(&format!("{{here}}/{name}.o\n")))?;
    std::fs::create_dir_all(shop.path(output).with_file_name(""))?;
    shop.clang(&format!(
        "-fuse-ld=thinweld -mlinker-version=1100 -Xlinker -reproducible -O0 -L{{here}}/EagerLinkingTBDs -L{{here}} \
         -F{{here}}/EagerLinkingTBDs -F{{here}} -filelist {name}.LinkFileList -dead_strip -rdynamic \
         -Xlinker -object_path_lto -Xlinker {name}_lto.o -Xlinker -no_deduplicate -Xlinker -debug_variant \
         -Xlinker -objc_abi_version -Xlinker 2 -Xlinker -dependency_info -Xlinker {name}_dependency_info.dat \
         -Xlinker -add_ast_path -Xlinker {name}.swiftmodule -Xlinker -no_warn_duplicate_libraries \
         -Xlinker -cache_path_lto -Xlinker LTOCache -Xlinker -map -Xlinker {name}-LinkMap.txt \
         -Xlinker -fatal_warnings -fobjc-link-runtime {arguments} -o {output}"
    ))?;
    Ok(())
}

#[test]
fn an_app_with_a_framework_a_debug_dylib_and_a_test_bundle_runs() -> Result<()> {
    let shop = Workshop::new()?;
    let objective_c = "-g -fobjc-arc";
    let implementation = "@implementation Counter\n- (int)next { return 41; }\n@end\n";
    for (name, source) in [("Kit", format!("{KIT}{implementation}")), ("App", format!("{KIT}{APP}"))] {
        shop.write(&format!("{name}.m"), source)?;
        shop.clang(&format!("-c {name}.m {objective_c}"))?;
    }
    shop.compile("Stub", STUB, "")?;
    shop.compile("Tests", "int app_value(void);\nint test(void) { return app_value() + 1; }\n", "-flto=thin -O2")?;
    shop.compile("XCTest", "int unused;\n", "")?;

    for name in ["Kit", "XCTest"] {
        let install_name = format!("-install_name @rpath/{name}.framework/Versions/A/{name}");
        let arguments = format!("-dynamiclib {install_name} -compatibility_version 1 -current_version 1");
        link(&shop, name, &format!("{name}.framework/Versions/A/{name}"), &arguments)?;
        std::os::unix::fs::symlink(format!("Versions/A/{name}"), shop.path(&format!("{name}.framework/{name}")))?;
    }
    let entry = "___debug_main_executable_dylib_entry_point";
    let dylib = "App.app/Contents/MacOS/App.debug.dylib";
    let arguments = format!(
        "-dynamiclib -install_name @rpath/App.debug.dylib -Xlinker -rpath -Xlinker {{here}} -framework Kit \
         -Xlinker -alias -Xlinker _main -Xlinker {entry} \
         -Xlinker -alias -Xlinker {entry} -Xlinker '$ld$previous$@rpath/Old.dylib$$1$1.0$2.0$_old$'"
    );
    link(&shop, "App", dylib, &arguments)?;

    shop.write("entry.txt", format!("{}\0", &entry[1..]))?;
    shop.write("Info.plist", "<plist/>")?;
    let arguments = format!(
        "-Xlinker -rpath -Xlinker @executable_path -Xlinker -rpath -Xlinker @executable_path -Xlinker -rpath -Xlinker {{here}} \
         -e ___debug_blank_executor_main -Xlinker -sectcreate -Xlinker __TEXT -Xlinker __debug_entry -Xlinker entry.txt \
         -Xlinker -sectcreate -Xlinker __TEXT -Xlinker __info_plist -Xlinker Info.plist {dylib}"
    );
    link(&shop, "Stub", "App.app/Contents/MacOS/App", &arguments)?;
    assert_eq!(shop.execute("App.app/Contents/MacOS/App")?, "app 41");

    let bundle = "Tests.xctest/Contents/MacOS/Tests";
    let arguments =
        format!("-bundle -bundle_loader {dylib} -Xlinker -needed_framework -Xlinker XCTest -framework XCTest");
    link(&shop, "Tests", bundle, &arguments)?;
    assert_eq!(shop.execute(&format!("App.app/Contents/MacOS/App {{here}}/{bundle}"))?, "test 42");
    assert_eq!(shop.run(&format!("llvm-otool -L {bundle}"))?.matches("XCTest.framework").count(), 1);

    let records = text(&shop.read("App_dependency_info.dat")?);
    assert!(records.starts_with("\0thinweld "), "{records:?}");
    for record in ["\x10{here}/App.o", "\x10{here}/App.LinkFileList", "\x10{here}/Kit.framework/Kit"] {
        assert_has(&records, &shop.fill(&format!("\0{record}\0")));
    }
    assert_has(&records, &shop.fill("\0\x11{here}/Kit.framework/Kit.tbd\0"));
    assert_has(&records, &shop.fill(&format!("\0\x40{{here}}/{dylib}\0")));
    assert_has(&shop.run(&format!("dsymutil -s {dylib}"))?, "(N_AST ) 00 0000 0000000000000000 'App.swiftmodule'");
    Ok(())
}
