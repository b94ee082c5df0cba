"""For lldb: `show(FOLDER)` writes FOLDER/seen, with each frame of each core and the numbers in its variables."""
import lldb


def numbers(value, path):
    ty = value.GetType().GetCanonicalType()
    if ty.IsPointerType() or ty.IsReferenceType() or value.GetError().Fail():
        return
    if value.GetValue() is not None:
        yield path, value.GetValue()
    for child in list(value)[:8]:
        yield from numbers(child, f"{path}.{child.GetName()}")


def show(folder):
    debugger = lldb.SBDebugger.Create()
    with open(f"{folder}/stops") as stops, open(f"{folder}/seen", "w") as seen:
        for stop, line in enumerate(stops):
            target = debugger.CreateTarget(f"{folder}/program")
            debugger.HandleCommand(f"target symbols add {folder}/program.dSYM/Contents/Resources/DWARF/program")
            process = target.LoadCore(f"{folder}/core.{stop}")
            target.SetModuleLoadAddress(target.GetModuleAtIndex(0), int(line.split()[0]))
            for depth, frame in enumerate(process.GetThreadAtIndex(0)):
                place = frame.GetLineEntry()
                if not place.IsValid():
                    break
                where = f"stop {stop} frame {depth}"
                print(f"{where}\t{place.GetFileSpec().GetFilename()}:{place.GetLine()}", file=seen)
                for variable in frame.GetVariables(True, True, True, False):
                    declared = variable.GetDeclaration().GetLine()
                    is_local = variable.GetValueType() == lldb.eValueTypeVariableLocal
                    # One that is declared further down has no value yet.
                    if not is_local or declared < place.GetLine():
                        for path, number in numbers(variable.GetNonSyntheticValue(), f"{variable.GetName()}@{declared}"):
                            print(f"{where} {path}\t{number}", file=seen)
            debugger.DeleteTarget(target)
