//! Makes a module stoppable: wherever it could spend long, it reads an alarm and traps if that is raised.
//!
//! Wasmtime's epochs would do too, but they can resume, so each loop holds a call that costs it registers.

use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{BlockType, CodeSection, Function, ImportSection, MemArg, MemoryType, Module, SectionId};
use wasmparser::{CustomSectionReader, FunctionBody, ImportSectionReader, Operator, Parser, Validator, WasmFeatures};

/// The first word of an imported memory. The module's own memory moves up by one, so it cannot name this one.
const ALARM: MemArg = MemArg { memory_index: 0, offset: 0, align: 2 };

/// The module, with the alarm's memory of one page as its only import.
pub(super) fn add(bytes: &[u8]) -> Result<Vec<u8>, String> {
    let refused = WasmFeatures::MULTI_MEMORY | WasmFeatures::MEMORY64 | WasmFeatures::THREADS;
    Validator::new_with_features(WasmFeatures::WASM3 - refused).validate_all(bytes).map_err(invalid)?;
    let mut module = Module::new();
    match Checkpoints.parse_core_module(&mut module, Parser::new(0), bytes) {
        Ok(()) => Ok(module.finish()),
        Err(Error::UserError(message)) => Err(message),
        Err(error) => Err(invalid(error)),
    }
}

pub(super) fn invalid(cause: impl std::fmt::Display) -> String {
    format!("not valid wasm: {cause}; build or copy it again")
}

fn check_alarm(function: &mut Function) {
    // A plain load would be lifted out of a loop that stores nothing.
    function.instructions().i32_const(0).i32_atomic_load(ALARM).if_(BlockType::Empty).unreachable().end();
}

fn import_alarm(imports: &mut ImportSection) -> &ImportSection {
    let page = MemoryType { minimum: 1, maximum: Some(1), memory64: false, shared: false, page_size_log2: None };
    imports.import("evictlab", "alarm", page)
}

struct Checkpoints;

type Outcome<T = ()> = Result<T, Error<String>>;

impl Reencode for Checkpoints {
    type Error = String;

    fn memory_index(&mut self, memory: u32) -> Outcome<u32> {
        Ok(memory + 1)
    }

    fn parse_import_section(&mut self, imports: &mut ImportSection, section: ImportSectionReader) -> Outcome {
        if let Some(wasmparser::Import { module, name, .. }) = section.into_imports().next().transpose()? {
            return Err(Error::UserError(format!(
                "it imports {module:.100}.{name:.100}, but a plugin may import nothing; build it for wasm32-unknown-unknown, without WASI or libc"
            )));
        }
        import_alarm(imports);
        Ok(())
    }

    fn intersperse_section_hook(
        &mut self,
        module: &mut Module,
        after: Option<SectionId>,
        before: Option<SectionId>,
    ) -> Outcome {
        if matches!(after, None | Some(SectionId::Type)) && !matches!(before, Some(SectionId::Type | SectionId::Import))
        {
            module.section(import_alarm(&mut ImportSection::new()));
        }
        Ok(())
    }

    fn parse_function_body(&mut self, code: &mut CodeSection, body: FunctionBody) -> Outcome {
        use Operator::{Loop, MemoryCopy, MemoryFill, MemoryInit, TableCopy, TableFill, TableInit};
        let mut function = self.new_function_with_parsed_locals(&body)?;
        check_alarm(&mut function);
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            let repeats = matches!(operator, Loop { .. })
                || matches!(operator, MemoryCopy { .. } | MemoryFill { .. } | MemoryInit { .. })
                || matches!(operator, TableCopy { .. } | TableFill { .. } | TableInit { .. });
            function.instruction(&self.instruction(operator)?);
            if repeats {
                check_alarm(&mut function);
            }
        }
        code.function(&function);
        Ok(())
    }

    /// Names and debugging data go unused, and their offsets would be wrong.
    fn parse_custom_section(&mut self, _: &mut Module, _: CustomSectionReader) -> Outcome {
        Ok(())
    }
}
