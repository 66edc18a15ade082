//! Numbers from the SPIR-V specification.

pub(crate) const MAGIC: u32 = 0x0723_0203;
pub(crate) const HEADER_WORDS: usize = 5;

pub(crate) mod op {
    pub(crate) const NOP: u32 = 0;
    pub(crate) const UNDEF: u32 = 1;
    pub(crate) const SOURCE_CONTINUED: u32 = 2;
    pub(crate) const SOURCE: u32 = 3;
    pub(crate) const SOURCE_EXTENSION: u32 = 4;
    pub(crate) const NAME: u32 = 5;
    pub(crate) const MEMBER_NAME: u32 = 6;
    pub(crate) const STRING: u32 = 7;
    pub(crate) const LINE: u32 = 8;
    pub(crate) const EXTENSION: u32 = 10;
    pub(crate) const EXT_INST_IMPORT: u32 = 11;
    pub(crate) const EXT_INST: u32 = 12;
    pub(crate) const MEMORY_MODEL: u32 = 14;
    pub(crate) const ENTRY_POINT: u32 = 15;
    pub(crate) const EXECUTION_MODE: u32 = 16;
    pub(crate) const CAPABILITY: u32 = 17;
    pub(crate) const TYPE_VOID: u32 = 19;
    pub(crate) const TYPE_BOOL: u32 = 20;
    pub(crate) const TYPE_INT: u32 = 21;
    pub(crate) const TYPE_FLOAT: u32 = 22;
    pub(crate) const TYPE_VECTOR: u32 = 23;
    pub(crate) const TYPE_MATRIX: u32 = 24;
    pub(crate) const TYPE_SAMPLED_IMAGE: u32 = 27;
    pub(crate) const TYPE_ARRAY: u32 = 28;
    pub(crate) const TYPE_RUNTIME_ARRAY: u32 = 29;
    pub(crate) const TYPE_STRUCT: u32 = 30;
    pub(crate) const TYPE_POINTER: u32 = 32;
    pub(crate) const TYPE_FUNCTION: u32 = 33;
    pub(crate) const TYPE_FORWARD_POINTER: u32 = 39;
    pub(crate) const CONSTANT_TRUE: u32 = 41;
    pub(crate) const CONSTANT_FALSE: u32 = 42;
    pub(crate) const CONSTANT: u32 = 43;
    pub(crate) const CONSTANT_COMPOSITE: u32 = 44;
    pub(crate) const CONSTANT_NULL: u32 = 46;
    pub(crate) const SPEC_CONSTANT_TRUE: u32 = 48;
    pub(crate) const SPEC_CONSTANT_FALSE: u32 = 49;
    pub(crate) const SPEC_CONSTANT: u32 = 50;
    pub(crate) const SPEC_CONSTANT_COMPOSITE: u32 = 51;
    pub(crate) const SPEC_CONSTANT_OP: u32 = 52;
    pub(crate) const FUNCTION: u32 = 54;
    pub(crate) const FUNCTION_PARAMETER: u32 = 55;
    pub(crate) const FUNCTION_END: u32 = 56;
    pub(crate) const VARIABLE: u32 = 59;
    pub(crate) const LOAD: u32 = 61;
    pub(crate) const STORE: u32 = 62;
    pub(crate) const COPY_MEMORY: u32 = 63;
    pub(crate) const ACCESS_CHAIN: u32 = 65;
    pub(crate) const IN_BOUNDS_ACCESS_CHAIN: u32 = 66;
    pub(crate) const DECORATE: u32 = 71;
    pub(crate) const MEMBER_DECORATE: u32 = 72;
    pub(crate) const COMPOSITE_CONSTRUCT: u32 = 80;
    pub(crate) const COMPOSITE_EXTRACT: u32 = 81;
    pub(crate) const COMPOSITE_INSERT: u32 = 82;
    pub(crate) const COPY_OBJECT: u32 = 83;
    pub(crate) const IMAGE_READ: u32 = 98;
    pub(crate) const IMAGE_WRITE: u32 = 99;
    pub(crate) const CONVERT_F_TO_S: u32 = 110;
    pub(crate) const CONVERT_S_TO_F: u32 = 111;
    pub(crate) const CONVERT_U_TO_F: u32 = 112;
    pub(crate) const U_CONVERT: u32 = 113;
    pub(crate) const S_CONVERT: u32 = 114;
    pub(crate) const F_CONVERT: u32 = 115;
    pub(crate) const BITCAST: u32 = 124;
    pub(crate) const S_NEGATE: u32 = 126;
    pub(crate) const I_ADD: u32 = 128;
    pub(crate) const I_SUB: u32 = 130;
    pub(crate) const I_MUL: u32 = 132;
    pub(crate) const U_DIV: u32 = 134;
    pub(crate) const S_DIV: u32 = 135;
    pub(crate) const U_MOD: u32 = 137;
    pub(crate) const S_REM: u32 = 138;
    pub(crate) const S_MOD: u32 = 139;
    pub(crate) const VECTOR_TIMES_SCALAR: u32 = 142;
    pub(crate) const OUTER_PRODUCT: u32 = 147;
    pub(crate) const LOGICAL_OR: u32 = 166;
    pub(crate) const LOGICAL_AND: u32 = 167;
    pub(crate) const LOGICAL_NOT: u32 = 168;
    pub(crate) const SELECT: u32 = 169;
    pub(crate) const I_EQUAL: u32 = 170;
    pub(crate) const I_NOT_EQUAL: u32 = 171;
    pub(crate) const U_GREATER: u32 = 172;
    pub(crate) const S_GREATER: u32 = 173;
    pub(crate) const U_GREATER_EQUAL: u32 = 174;
    pub(crate) const S_GREATER_EQUAL: u32 = 175;
    pub(crate) const U_LESS: u32 = 176;
    pub(crate) const S_LESS: u32 = 177;
    pub(crate) const U_LESS_EQUAL: u32 = 178;
    pub(crate) const S_LESS_EQUAL: u32 = 179;
    pub(crate) const F_UNORD_EQUAL: u32 = 181;
    pub(crate) const F_ORD_NOT_EQUAL: u32 = 182;
    pub(crate) const F_UNORD_NOT_EQUAL: u32 = 183;
    pub(crate) const F_ORD_LESS: u32 = 184;
    pub(crate) const F_UNORD_LESS: u32 = 185;
    pub(crate) const F_ORD_GREATER: u32 = 186;
    pub(crate) const F_UNORD_GREATER: u32 = 187;
    pub(crate) const F_ORD_LESS_EQUAL: u32 = 188;
    pub(crate) const F_UNORD_LESS_EQUAL: u32 = 189;
    pub(crate) const F_ORD_GREATER_EQUAL: u32 = 190;
    pub(crate) const F_UNORD_GREATER_EQUAL: u32 = 191;
    pub(crate) const SHIFT_RIGHT_LOGICAL: u32 = 194;
    pub(crate) const SHIFT_RIGHT_ARITHMETIC: u32 = 195;
    pub(crate) const SHIFT_LEFT: u32 = 196;
    pub(crate) const BITWISE_OR: u32 = 197;
    pub(crate) const BITWISE_XOR: u32 = 198;
    pub(crate) const BITWISE_AND: u32 = 199;
    pub(crate) const NOT: u32 = 200;
    pub(crate) const BIT_FIELD_S_EXTRACT: u32 = 202;
    pub(crate) const BIT_FIELD_U_EXTRACT: u32 = 203;
    pub(crate) const BIT_COUNT: u32 = 205;
    pub(crate) const CONTROL_BARRIER: u32 = 224;
    pub(crate) const MEMORY_BARRIER: u32 = 225;
    pub(crate) const ATOMIC_LOAD: u32 = 227;
    pub(crate) const ATOMIC_STORE: u32 = 228;
    pub(crate) const ATOMIC_EXCHANGE: u32 = 229;
    pub(crate) const ATOMIC_I_ADD: u32 = 234;
    pub(crate) const ATOMIC_S_MIN: u32 = 236;
    pub(crate) const ATOMIC_U_MIN: u32 = 237;
    pub(crate) const ATOMIC_S_MAX: u32 = 238;
    pub(crate) const ATOMIC_U_MAX: u32 = 239;
    pub(crate) const ATOMIC_XOR: u32 = 242;
    pub(crate) const LOOP_MERGE: u32 = 246;
    pub(crate) const SELECTION_MERGE: u32 = 247;
    pub(crate) const LABEL: u32 = 248;
    pub(crate) const BRANCH: u32 = 249;
    pub(crate) const BRANCH_CONDITIONAL: u32 = 250;
    pub(crate) const SWITCH: u32 = 251;
    pub(crate) const KILL: u32 = 252;
    pub(crate) const RETURN: u32 = 253;
    pub(crate) const RETURN_VALUE: u32 = 254;
    pub(crate) const UNREACHABLE: u32 = 255;
    pub(crate) const NO_LINE: u32 = 317;
    pub(crate) const MODULE_PROCESSED: u32 = 330;
    pub(crate) const EXECUTION_MODE_ID: u32 = 331;
    pub(crate) const DECORATE_ID: u32 = 332;
    pub(crate) const SUBGROUP_I_ADD: u32 = 349;
    pub(crate) const SUBGROUP_S_MIN: u32 = 353;
    pub(crate) const SUBGROUP_U_MIN: u32 = 354;
    pub(crate) const SUBGROUP_S_MAX: u32 = 356;
    pub(crate) const SUBGROUP_U_MAX: u32 = 357;
    pub(crate) const SUBGROUP_LOGICAL_XOR: u32 = 364;
    pub(crate) const COPY_LOGICAL: u32 = 400;
    pub(crate) const MATRIX_LOAD: u32 = 4457;
    pub(crate) const MATRIX_STORE: u32 = 4458;
    pub(crate) const DECORATE_STRING: u32 = 5632;
    pub(crate) const MEMBER_DECORATE_STRING: u32 = 5633;
    pub(crate) const ATOMIC_F_ADD: u32 = 6035;
}

pub(crate) mod decoration {
    pub(crate) const SPEC_ID: u32 = 1;
    pub(crate) const BUFFER_BLOCK: u32 = 3;
    pub(crate) const ROW_MAJOR: u32 = 4;
    pub(crate) const ARRAY_STRIDE: u32 = 6;
    pub(crate) const MATRIX_STRIDE: u32 = 7;
    pub(crate) const BUILT_IN: u32 = 11;
    pub(crate) const VOLATILE: u32 = 21;
    pub(crate) const COHERENT: u32 = 23;
    pub(crate) const NON_WRITABLE: u32 = 24;
    pub(crate) const NON_READABLE: u32 = 25;
    pub(crate) const BINDING: u32 = 33;
    pub(crate) const DESCRIPTOR_SET: u32 = 34;
    pub(crate) const OFFSET: u32 = 35;
}

/// The bits of a barrier's or an atomic's memory semantics.
pub(crate) mod semantics {
    /// Acquire, release, both, and sequential consistency.
    pub(crate) const ORDERS: u32 = 0x1e;
    pub(crate) const UNIFORM_MEMORY: u32 = 0x40;
    pub(crate) const SUBGROUP_MEMORY: u32 = 0x80;
    pub(crate) const WORKGROUP_MEMORY: u32 = 0x100;
    pub(crate) const IMAGE_MEMORY: u32 = 0x800;
    pub(crate) const MAKE_AVAILABLE: u32 = 0x2000;
    pub(crate) const MAKE_VISIBLE: u32 = 0x4000;
}

/// Which invocations a subgroup operation combines.
pub(super) mod group {
    pub(crate) const INCLUSIVE_SCAN: u32 = 1;
    pub(crate) const EXCLUSIVE_SCAN: u32 = 2;
    pub(crate) const CLUSTERED_REDUCE: u32 = 3;
}

/// The instructions of GLSL.std.450.
pub(crate) mod glsl {
    pub(crate) const S_ABS: u32 = 5;
    pub(crate) const S_SIGN: u32 = 7;
    pub(crate) const U_MIN: u32 = 38;
    pub(crate) const S_MIN: u32 = 39;
    pub(crate) const U_MAX: u32 = 41;
    pub(crate) const S_MAX: u32 = 42;
    pub(crate) const U_CLAMP: u32 = 44;
    pub(crate) const S_CLAMP: u32 = 45;
    pub(crate) const FREXP: u32 = 51;
    pub(crate) const FREXP_STRUCT: u32 = 52;
    pub(crate) const NORMALIZE: u32 = 69;
    pub(crate) const REFRACT: u32 = 72;
    pub(crate) const FIND_I_LSB: u32 = 73;
    pub(crate) const FIND_S_MSB: u32 = 74;
    pub(crate) const FIND_U_MSB: u32 = 75;
}

pub(crate) const WORKGROUP_CLASS: u32 = 4;
pub(crate) const STORAGE_BUFFER_CLASS: u32 = 12;
pub(super) const COMPUTE_MODEL: u32 = 5;
pub(super) const LOCAL_SIZE: u32 = 17;
pub(super) const LOCAL_SIZE_ID: u32 = 38;
pub(super) const BUILT_IN_WORKGROUP_SIZE: u32 = 25;
pub(super) const SUBGROUP_SCOPE: u32 = 3;
