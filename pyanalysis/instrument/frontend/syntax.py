"""The syntax tree of preprocessed OpenCL C, from libclang."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import clang.native
from clang import cindex

from pyanalysis.instrument.frontend import vendor_functions
from pyanalysis.instrument.frontend.errors import RewriteError

Kind = cindex.CursorKind
TypeKind = cindex.TypeKind

LOOPS = (Kind.FOR_STMT, Kind.WHILE_STMT, Kind.DO_STMT)
_SCALARS = ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double")
_SCALAR_KINDS = "CHAR_S UCHAR SHORT USHORT INT UINT LONG ULONG HALF FLOAT DOUBLE"
_SCALAR_NAMES = {TypeKind[kind]: name for kind, name in zip(_SCALAR_KINDS.split(), _SCALARS, strict=True)}
_VECTOR_KINDS = (TypeKind.EXTVECTOR, TypeKind.VECTOR)
_ARRAY_KINDS = (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY, TypeKind.VARIABLEARRAY)
_NAMING_OBJECTS = (
    Kind.VAR_DECL,
    Kind.MEMBER_REF_EXPR,
    Kind.ARRAY_SUBSCRIPT_EXPR,
    Kind.STRING_LITERAL,
    Kind.COMPOUND_LITERAL_EXPR,
    Kind.INIT_LIST_EXPR,
)
_PRECISIONS = {
    TypeKind.HALF: "half",
    TypeKind.FLOAT16: "half",
    TypeKind.FLOAT: "single",
    TypeKind.DOUBLE: "double",
}
_UNARY_OPERATORS = {1: "++", 2: "--", 3: "++", 4: "--", 5: "&", 6: "*", 13: "__extension__"}
_RESULT_GETTERS = {
    1: ("clang_EvalResult_getAsLongLong", ctypes.c_longlong),
    2: ("clang_EvalResult_getAsDouble", ctypes.c_double),
}
_WITHOUT_GENERIC = "-cl-ext=-__opencl_c_generic_address_space,-__opencl_c_pipes,-__opencl_c_device_enqueue"
AMD_TARGET = "amdgcn-amd-amdhsa"
_HEADER = "/clprof/header.h"
_INCLUDES = Path(clang.native.__file__).parent / "resource" / "include"
OWN_HEADERS = (_HEADER, str(_INCLUDES))
"""How the names begin of the files that the parser adds to a program."""
# Drivers' compilers are older than libclang, which has turned these warnings into errors.
_LENIENT_FLAGS = (
    "-Wno-everything",
    "-Wno-int-conversion",
    "-Wno-implicit-int",
    "-Wno-incompatible-pointer-types",
    "-Wno-return-mismatch",
)


class Space(IntEnum):
    """Clang's numbers for address spaces. An rvalue has none."""

    NONE = 0
    GLOBAL = 1
    LOCAL = 2
    CONSTANT = 3
    PRIVATE = 4
    GENERIC = 5


class SourceToken(NamedTuple):
    word: str
    start: int
    end: int


@cache
def _function(name: str, result: Any, argument: Any) -> Any:
    """A function of libclang that its Python binding lacks."""
    return ctypes.CFUNCTYPE(result, argument)((name, cindex.conf.lib))


class Type:
    """A type with its typedefs resolved."""

    def __init__(self, declared: cindex.Type, space: Space | None = None) -> None:
        self._space = space
        self._declared = declared
        self._type = declared.get_canonical()
        self._kind = self._type.kind
        self.is_pointer = bool(self._kind == TypeKind.POINTER)
        self.is_array = self._kind in _ARRAY_KINDS
        self.is_vector = self._kind in _VECTOR_KINDS

    @property
    def space(self) -> Space:
        if self._space is not None:
            return self._space
        number = 0 if self._kind == TypeKind.INVALID else self._type.get_address_space()
        return Space(number) if number <= Space.GENERIC else Space.GLOBAL

    @property
    def spelling(self) -> str:
        return str(self._type.spelling)

    @property
    def size(self) -> int:
        return int(self._type.get_size())

    @property
    def alignment(self) -> int:
        return max(int(self._declared.get_align()), 1)

    @property
    def is_void(self) -> bool:
        return bool(self._kind == TypeKind.VOID)

    @property
    def is_opaque(self) -> bool:
        """Whether it is an image, a sampler, an event or the like, which no struct may hold."""
        return bool(self._kind.name.startswith(("OCL", "PIPE")))

    @property
    def is_restrict(self) -> bool:
        return bool(self._type.is_restrict_qualified())

    @property
    def is_const(self) -> bool:
        return bool(self._type.is_const_qualified())

    @property
    def is_volatile(self) -> bool:
        return bool(self._type.is_volatile_qualified())

    @property
    def pointee(self) -> "Type":
        pointee = self._declared.get_pointee()
        return Type(self._type.get_pointee() if pointee.kind == TypeKind.INVALID else pointee)

    @property
    def element(self) -> "Type":
        """A vector's component type; a scalar is its own."""
        return Type(self._type.element_type) if self.is_vector else self

    @property
    def components(self) -> int:
        return int(self._type.element_count) if self.is_vector else 1

    @property
    def precision(self) -> str | None:
        return _PRECISIONS.get(self.element._kind)

    @property
    def builtin_name(self) -> str | None:
        """Such as `uint` or `float4`; None for any but a scalar or a vector."""
        scalar = _SCALAR_NAMES.get(self.element._kind)
        return f"{scalar}{self.components}" if scalar and self.is_vector else scalar

    def offset_of(self, member: str) -> int:
        return int(self._type.get_offset(member)) // 8


class _ArrayParameter(Type):
    """libclang shows the type of `float a[]` as it was written, though it is a pointer."""

    def __init__(self, declared: cindex.Type) -> None:
        super().__init__(declared, Space.NONE)
        self.is_pointer, self.is_array = True, False

    @property
    def pointee(self) -> Type:
        return Type(self._type.element_type, Type(self._declared).space)


class Node:
    """A cursor whose answers are kept, since each costs a call into libclang."""

    def __init__(self, cursor: cindex.Cursor) -> None:
        self.cursor = cursor
        self.kind = cursor.kind

    @cached_property
    def children(self) -> list["Node"]:
        return [Node(child) for child in self.cursor.get_children()]

    @cached_property
    def type(self) -> Type:
        shown = Type(self.cursor.type)
        return _ArrayParameter(self.cursor.type) if shown.is_array and self._has_decayed else shown

    @property
    def _has_decayed(self) -> bool:
        """Whether a node that libclang shows as an array is really a pointer. Only an lvalue is not."""
        if self.kind == Kind.PAREN_EXPR:
            return self.children[0]._has_decayed
        if self.kind == Kind.DECL_REF_EXPR:
            return self.referenced is not None and bool(self.referenced.kind == Kind.PARM_DECL)
        if self.kind == Kind.UNARY_OPERATOR:
            return self.operator != "*"
        return self.kind not in _NAMING_OBJECTS

    @cached_property
    def span(self) -> tuple[int, int]:
        extent = self.cursor.extent
        return extent.start.offset, extent.end.offset

    @property
    def start(self) -> int:
        return self.span[0]

    @property
    def end(self) -> int:
        return self.span[1]

    @property
    def name(self) -> str:
        return str(self.cursor.spelling)

    @property
    def name_offset(self) -> int:
        return int(self.cursor.location.offset)

    @cached_property
    def operator(self) -> str:
        """The operator's spelling, or nothing for a unary operator that only computes."""
        if self.kind != Kind.UNARY_OPERATOR:
            return self.name
        number = _function("clang_getCursorUnaryOperatorKind", ctypes.c_int, cindex.Cursor)(self.cursor)
        return _UNARY_OPERATORS.get(number, "")

    @cached_property
    def referenced(self) -> "Node | None":
        cursor = self.cursor.referenced
        return None if cursor is None else Node(cursor)

    @property
    def symbol(self) -> str:
        """A name that a function's declarations share across all units, unless it is static."""
        return str(self.cursor.get_usr())

    @cached_property
    def is_implicit(self) -> bool:
        """Whether this is a conversion with no text of its own."""
        return bool(
            self.kind == Kind.UNEXPOSED_EXPR
            and len(self.children) == 1
            and self.cursor.extent == self.children[0].cursor.extent
        )

    @property
    def bare(self) -> "Node":
        """The expression inside parentheses and implicit conversions."""
        node = self
        while node.kind == Kind.PAREN_EXPR or node.is_implicit:
            node = node.children[0]
        return node

    @cached_property
    def is_literal(self) -> bool:
        """Whether it is made of constants alone."""
        if self.kind == Kind.DECL_REF_EXPR:
            return self.referenced is not None and bool(self.referenced.kind == Kind.ENUM_CONSTANT_DECL)
        if self.kind in (Kind.CALL_EXPR, Kind.StmtExpr):
            return False
        return self.kind == Kind.CXX_UNARY_EXPR or all(child.is_literal for child in self.children)

    @property
    def number(self) -> int | float | None:
        """Its value, if the compiler can work that out."""
        result = _function("clang_Cursor_Evaluate", ctypes.c_void_p, cindex.Cursor)(self.cursor)
        if not result:
            return None
        getter = _RESULT_GETTERS.get(
            _function("clang_EvalResult_getKind", ctypes.c_int, ctypes.c_void_p)(result)
        )
        value = _function(*getter, ctypes.c_void_p)(result) if getter else None
        _function("clang_EvalResult_dispose", None, ctypes.c_void_p)(result)
        return value

    @property
    def integer(self) -> int | None:
        return value if isinstance(value := self.number, int) else None

    @property
    def literal(self) -> int | None:
        return self.integer if self.is_literal else None

    @property
    def initializer(self) -> "Node | None":
        cursor = _function("clang_Cursor_getVarDeclInitializer", cindex.Cursor, cindex.Cursor)(self.cursor)
        return None if cursor.is_null() else self.children[-1]

    @property
    def is_static(self) -> bool:
        return bool(self.cursor.storage_class == cindex.StorageClass.STATIC)

    @property
    def is_attributed(self) -> bool:
        """Whether this is an attribute, such as `opencl_unroll_hint`, and the statement that follows it."""
        return bool(self.kind == Kind.UNEXPOSED_STMT and self.children)

    @property
    def returns_value(self) -> bool:
        return not Type(self.cursor.result_type).is_void

    @cached_property
    def parameters(self) -> list["Node"]:
        return [Node(parameter) for parameter in self.cursor.get_arguments()]

    @property
    def body(self) -> "Node | None":
        return self.children[-1] if self.children and self.children[-1].kind == Kind.COMPOUND_STMT else None


@dataclass(frozen=True)
class Dialect:
    standard: str
    has_generic_pointers: bool = False
    target: str = "spir64"
    single_precision_constants: bool = False
    all_extensions: bool = False
    """Whether to read the slow header that declares the vendors' functions."""

    @property
    def flags(self) -> list[str]:
        flags = ["-x", "cl", "-target", self.target, "-fasm", "-D__OPENCL_VERSION__=300"]
        # libclang has no device libraries for AMD's target, and knows no OpenCL C after 3.0.
        flags += ["-nogpulib"] if self.target == AMD_TARGET else []
        if self.standard < "CL2.0" or self.has_generic_pointers:
            flags.append(f"-cl-std={'CL3.0' if self.standard.startswith('CL3.') else self.standard}")
        else:
            flags += ["-cl-std=CL3.0", "-Xclang", _WITHOUT_GENERIC]
        flags += ["-cl-single-precision-constant"] if self.single_precision_constants else []
        if self.all_extensions:
            flags += [f"-D{name}=1" for name in vendor_functions.EXTENSIONS]
            flags += ["-cl-no-stdinc", "-include", "opencl-c.h"]
        return flags


@cache
def _header() -> str:
    """Turns the `as_type` macros into functions: offsets inside a macro's arguments cannot be trusted."""
    vectors = [scalar + width for scalar in _SCALARS for width in ("", "2", "3", "4", "8", "16")]
    lines = [
        "#pragma OPENCL EXTENSION __cl_clang_variadic_functions : enable",
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable",
        "#pragma OPENCL EXTENSION cl_khr_fp64 : enable",
    ]
    for name in (*vectors, "size_t", "ptrdiff_t", "intptr_t", "uintptr_t"):
        lines += [f"#undef as_{name}", f"{name} __attribute__((overloadable)) as_{name}(...);"]
    return "\n".join([*lines, ""])


def parse(
    files: Sequence[tuple[str, bytes]], dialect: Dialect, more_flags: Sequence[str] = (), options: int = 0
) -> cindex.TranslationUnit:
    """Parse the first of `files`, which are names with their contents."""
    flags = [*dialect.flags, "-I", str(_INCLUDES), "-include", _HEADER, "-ferror-limit=0", *_LENIENT_FLAGS]
    flags += ["-fbracket-depth=2048", *more_flags]
    declared = vendor_functions.declarations(files[0][1]) if dialect.all_extensions else ()
    header = _header() + "\n".join(declared)
    try:
        return cindex.Index.create().parse(files[0][0], flags, [*files, (_HEADER, header)], options)
    except cindex.TranslationUnitLoadError:
        raise RewriteError(f"libclang cannot parse the language {dialect.standard}") from None
    except cindex.LibclangError as error:
        raise RewriteError(
            f"libclang could not be loaded, as under a low `ulimit -v`: {error.__context__}"
        ) from None


def errors_of(unit: cindex.TranslationUnit) -> list[cindex.Diagnostic]:
    # Only `_header` makes `as_float(1)` no constant.
    return [
        error
        for error in unit.diagnostics
        if error.severity >= cindex.Diagnostic.Error and "compile-time constant" not in error.spelling
    ]


class Tree:
    def __init__(self, text: bytes, dialect: Dialect, number: int) -> None:
        self._path = f"/clprof/unit{number}.cl"
        self._unit = parse([(self._path, text)], dialect)
        self._file = self._unit.get_file(self._path)
        self._text = text
        declarations = [
            Node(cursor)
            for cursor in self._unit.cursor.get_children()
            if cursor.kind in (Kind.FUNCTION_DECL, Kind.VAR_DECL) and self._is_ours(cursor.location)
        ]
        self.functions = [node for node in declarations if node.kind == Kind.FUNCTION_DECL]
        self.variables = [node for node in declarations if node.kind == Kind.VAR_DECL]

    @cached_property
    def errors(self) -> Sequence[tuple[int, str]]:
        """The offset and message of each parse error."""
        return [
            (error.location.offset if self._is_ours(error.location) else 0, error.spelling)
            for error in errors_of(self._unit)
        ]

    def tokens(self, start: int, end: int) -> list[SourceToken]:
        edges = [cindex.SourceLocation.from_offset(self._unit, self._file, edge) for edge in (start, end)]
        extents = (
            token.extent for token in self._unit.get_tokens(extent=cindex.SourceRange.from_locations(*edges))
        )
        spans = ((extent.start.offset, extent.end.offset) for extent in extents)
        return [
            SourceToken(self._text[left:right].decode("latin-1"), left, right)
            for left, right in spans
            if left < end
        ]

    def after_semicolon(self, offset: int) -> int:
        return self._text.index(b";", offset) + 1

    def _is_ours(self, location: cindex.SourceLocation) -> bool:
        return location.file is not None and bool(location.file.name == self._path)
