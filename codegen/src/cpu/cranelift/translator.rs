//! The state of one kernel's translation, and which of Cranelift's values stands for which of ours.

use carpet_lang::{Bits, Ty};

use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F32, F64, I8, I32, I64};
use cranelift_codegen::ir::{
    self, AbiParam, Endianness, Inst, InstBuilder, MemFlagsData, Signature, StackSlot,
    StackSlotData, StackSlotKind,
};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder, FunctionBuilderContext, Variable};
use rustc_hash::FxHashMap;

use crate::cpu::shape::Shape;
use crate::cpu::vector::{BUFFER_LENGTH, Function, Instruction, Row, Source, Type, Value};
use crate::graph::LocalArray;

/// Every access is within bounds, but few are aligned.
pub const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();

/// The offset of a field in the kernel's argument, or of one of the field's elements.
macro_rules! field {
    ($name:ident) => {
        std::mem::offset_of!(crate::abi::Call, $name)
    };
    ($name:ident[$index:expr]) => {
        field!($name) + $index * size_of::<isize>()
    };
}
pub(super) use field;

pub struct Translator<'a> {
    pub shape: &'a Shape<'a>,
    pub function: &'a Function,
    pub builder: FunctionBuilder<'a>,
    pub convention: CallConv,
    pub call: ir::Value,
    /// The jump at the end of the first block. What goes before it is worked out once.
    prologue: Inst,
    /// By serial number.
    definitions: FxHashMap<usize, Definition>,
    /// By slot, and by the type that is wanted.
    uniforms: FxHashMap<(usize, Type), ir::Value>,
    pub place: Place,
    pub result: StackSlot,
    pub arrays: Vec<StackSlot>,
    pub buffers: Vec<StackSlot>,
    /// The lanes that stay awake, among those of one bit of `todo`.
    pub changed: Variable,
    /// For an index into tables of words, what picks their bytes in the block that is named.
    pub picks: FxHashMap<(ir::Block, ir::Value), [ir::Value; 2]>,
}

pub enum Definition {
    Fixed(ir::Value),
    /// It is worked out before the loop over the row.
    ForRow(ir::Value),
    Mutable(Variable),
    /// This number in every lane.
    Constant(Type, Bits),
    /// The registers of a [`Type::Array`].
    Registers(Vec<ir::Value>),
}

/// Where in its box the kernel is, in lanes, rows and slices.
#[derive(Clone)]
pub struct Place {
    pub slice: ir::Value,
    pub row: ir::Value,
    /// The row's index in the masks.
    pub line: ir::Value,
    pub strip: ir::Value,
    /// The first lane for the present bit of `todo`.
    pub first: ir::Value,
    pub x: ir::Value,
    pub end: ir::Value,
    /// No earlier slice may be read.
    pub earliest: Option<ir::Value>,
    /// The jump into the loop over the row. What goes before it is worked out once for the row.
    pub row_start: Inst,
    pub pointers: FxHashMap<RowPointer, ir::Value>,
}

/// The address of lane 0 of a row.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum RowPointer {
    Input(Row),
    Output(Row),
    Temporary { index: usize, slice: i32 },
}

pub fn translate(shape: &Shape, function: &Function, isa: &dyn TargetIsa) -> ir::Function {
    let convention = isa.default_call_conv();
    let mut output = ir::Function::new();
    output.signature = signature(convention, &[I64], I32);
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut output, &mut context);
    let (entry, body) = (builder.create_block(), builder.create_block());
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let (call, zero) = (builder.block_params(entry)[0], builder.ins().iconst(I64, 0));
    let prologue = builder.ins().jump(body, &[]);
    builder.seal_all_blocks();
    builder.switch_to_block(body);

    let changed = builder.declare_var(I64);
    let mut slot = |bytes: usize| {
        builder.create_sized_stack_slot(StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            bytes as u32,
            4,
        ))
    };
    let array_bytes = |&LocalArray { ty, length }: &LocalArray| length * shape.lanes * ty.bytes();
    let mut translator = Translator {
        shape,
        function,
        convention,
        call,
        prologue,
        definitions: FxHashMap::default(),
        uniforms: FxHashMap::default(),
        place: Place {
            slice: zero,
            row: zero,
            line: zero,
            strip: zero,
            first: zero,
            x: zero,
            end: zero,
            earliest: None,
            row_start: prologue,
            pointers: FxHashMap::default(),
        },
        result: slot(size_of::<u32>()),
        arrays: function.arrays.iter().map(array_bytes).map(&mut slot).collect(),
        buffers: function
            .buffers
            .iter()
            .map(|it| slot(it.rows * BUFFER_LENGTH * it.ty.bytes()))
            .collect(),
        changed,
        picks: FxHashMap::default(),
        builder,
    };
    translator.kernel();
    translator.builder.finalize(isa.frontend_config());
    output
}

pub fn signature(call_conv: CallConv, parameters: &[ir::Type], result: ir::Type) -> Signature {
    let params = parameters.iter().copied().map(AbiParam::new).collect();
    Signature { params, returns: vec![AbiParam::new(result)], call_conv }
}

/// A truth is a byte that holds 0 or 1.
pub fn scalar_type(ty: Ty) -> ir::Type {
    match ty {
        Ty::Bool => I8,
        Ty::F32 => F32,
        Ty::F64 => F64,
        _ => ir::Type::int(ty.width() as u16).expect("it has 8 to 64 bits"),
    }
}

pub fn register_type(lane: Ty) -> ir::Type {
    scalar_type(lane).by(128 / lane.width()).expect("there are registers of every type")
}

pub fn type_of(ty: Type) -> ir::Type {
    if let Type::Scalar(ty) = ty { scalar_type(ty) } else { register_type(ty.lane()) }
}

fn serial(value: Value) -> usize {
    let Source::Variable(serial) = value.source else { unreachable!("{value:?} is no variable") };
    serial
}

impl<'a> Translator<'a> {
    pub fn ins(&mut self) -> FuncInstBuilder<'_, 'a> {
        self.builder.ins()
    }

    /// Has `work`, which must not branch or have effects, done before an earlier jump.
    pub fn hoist(&mut self, jump: Inst, work: impl FnOnce(&mut Self) -> ir::Value) -> ir::Value {
        self.builder.ensure_inserted_block();
        let block = self.builder.current_block().expect("a block is open");
        let last = self.builder.func.layout.last_inst(block);
        let value = work(self);
        let layout = &mut self.builder.func.layout;
        while let Some(added) = last.map_or(layout.first_inst(block), |last| layout.next_inst(last))
        {
            layout.remove_inst(added);
            layout.insert_inst(added, jump);
        }
        value
    }

    /// Whether the instruction gives the same for all vectors of a row.
    pub fn holds_for_row(&self, instruction: &Instruction) -> bool {
        let holds = |value: &Value| match value.source {
            Source::Variable(serial) => matches!(self.definitions[&serial], Definition::ForRow(_)),
            source => !matches!(source, Source::FirstLane),
        };
        match instruction {
            Instruction::Scalar { operands, .. } => operands.iter().all(holds),
            Instruction::Splat(value)
            | Instruction::ConvertAndSplat(value)
            | Instruction::Element { index: value, .. } => holds(value),
            _ => matches!(instruction, Instruction::RowCoordinate),
        }
    }

    pub fn define(&mut self, value: Value, definition: Definition) {
        self.definitions.insert(serial(value), definition);
    }

    pub fn define_all(&mut self, values: &[Value], made: &[ir::Value]) {
        values
            .iter()
            .zip(made)
            .for_each(|(&value, &made)| self.define(value, Definition::Fixed(made)));
    }

    pub fn assign(&mut self, target: Value, next: ir::Value) {
        let Definition::Mutable(variable) = self.definitions[&serial(target)] else {
            unreachable!("{target:?} is assigned once")
        };
        self.builder.def_var(variable, next);
    }

    pub fn get(&mut self, value: Value) -> ir::Value {
        let found = match value.source {
            Source::Variable(serial) => match self.definitions[&serial] {
                Definition::Fixed(found) | Definition::ForRow(found) => found,
                Definition::Mutable(variable) => self.builder.use_var(variable),
                Definition::Constant(ty, bits) => self.constant(ty, bits),
                Definition::Registers(_) => unreachable!("an array is read by lane"),
            },
            Source::Constant(bits) => self.constant(value.ty, bits),
            Source::Uniform(slot) => self.uniform(slot, value.ty),
            Source::FirstLane => self.builder.ins().ireduce(I32, self.place.x),
            Source::Valid(end) => self.argument(I32, field!(valid) + end * size_of::<i32>()),
            Source::SliceCoordinate(slice) => self.coordinate(2, self.place.slice, slice),
        };
        self.cast(found, type_of(value.ty))
    }

    pub fn get_all(&mut self, values: &[Value]) -> Vec<ir::Value> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    /// A scalar, or one lane of an array.
    pub fn in_lane(&mut self, value: Value, lane: usize) -> ir::Value {
        if let Type::Array(_) = value.ty
            && let Definition::Registers(registers) = &self.definitions[&serial(value)]
        {
            let per_register = self.shape.per_register(value.ty.width());
            let register = registers[lane / per_register];
            return self.ins().extractlane(register, (lane % per_register) as u8);
        }
        self.get(value)
    }

    /// The same bits as another type.
    pub fn cast(&mut self, value: ir::Value, ty: ir::Type) -> ir::Value {
        if self.builder.func.dfg.value_type(value) == ty {
            return value;
        }
        self.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    /// A number, or a register with that number in every lane.
    pub fn constant(&mut self, ty: Type, bits: Bits) -> ir::Value {
        match ty {
            Type::Scalar(Ty::F32) => self.ins().f32const(Ieee32::with_bits(bits as u32)),
            Type::Scalar(Ty::F64) => self.ins().f64const(Ieee64::with_bits(bits)),
            Type::Scalar(_) => {
                let bits = bits & u64::MAX >> (64 - type_of(ty).bits());
                self.ins().iconst(type_of(ty), bits as i64)
            }
            _ => {
                let lane = &bits.to_le_bytes()[..ty.lane().bytes()];
                let constant =
                    self.builder.func.dfg.constants.insert(lane.repeat(16 / lane.len()).into());
                self.ins().vconst(type_of(ty), constant)
            }
        }
    }

    /// The value in this slot, as a number or in every lane of a register.
    pub fn uniform(&mut self, slot: usize, ty: Type) -> ir::Value {
        if let Some(&known) = self.uniforms.get(&(slot, ty)) {
            return known;
        }
        let value = self.hoist(self.prologue, |this| {
            let slots = this.argument(I64, field!(uniforms));
            let number = this.ins().load(scalar_type(ty.lane()), MEMORY, slots, 8 * slot as i32);
            if let Type::Vector(lane) = ty {
                this.ins().splat(register_type(lane), number)
            } else {
                number
            }
        });
        self.uniforms.insert((slot, ty), value);
        value
    }

    /// What the kernel's argument has at this offset.
    pub fn argument(&mut self, ty: ir::Type, offset: usize) -> ir::Value {
        self.builder.ins().load(ty, MEMORY, self.call, offset as i32)
    }

    pub fn index(&mut self, number: i64) -> ir::Value {
        self.ins().iconst(I64, number)
    }

    pub fn plus(&mut self, index: ir::Value, number: i64) -> ir::Value {
        let number = self.index(number);
        self.ins().iadd(index, number)
    }

    /// Goes on in a block that has all the jumps to it.
    pub fn enter(&mut self, block: ir::Block) {
        self.builder.seal_block(block);
        self.builder.switch_to_block(block);
    }
}
