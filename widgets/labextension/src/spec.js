// A CodeMirror stream parser for magic cells. It only colours: irtmagic/spec/ decides the meaning.

export const MAGIC = /^\s*%%(qmatrix|fmp)(\s|$)/; // IPython skips blank lines before it

// Tags that every JupyterLab theme colours.
const TRAIT = "heading";
const PARAMETER = "propertyName";
const DISTRIBUTION = "variableName.standard";

const QUOTED = /^("(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`|[“„][^“”"]*[“”"]|‘[^’']*[’'])/;
const WORD = /^([^-–—:=~,;*+|()"#\s]|#(?=\d))+/;
const NUMBER = /^(\d+\.?\d*|\.\d+)(e[-+]?\d+)?(?![^-–—,;*+|()#\s])/i;
const OPERATOR = /^(=~|~~|[:=~])/;
const CORRELATE = /^(correlated?|cov)\s*[:=]/i;
const CORNER = /^(item|question|q) ?#/i; // of a pasted sheet, and no comment
const SHORTHAND = /^(one|full\s*\d+)\s*(#|$)/i;

// What the words of a statement are, before its operator and after it.
const SIDES = {
  list: [TRAIT, null],
  k: [null, null],
  correlate: ["keyword", TRAIT],
  covariance: [TRAIT, TRAIT],
  prior: [PARAMETER, DISTRIBUTION],
  header: [TRAIT],
  row: [null],
  shorthand: ["keyword"],
};

function magicLine(stream) {
  if (stream.match(/^#.*/)) return "comment";
  if (stream.match(/^[-–—]-?[a-z][\w-]*/i)) return PARAMETER;
  if (stream.match(/^[=,]/)) return null;
  if (stream.match(QUOTED)) return "string";
  return /^-?\d+$/.test(stream.match(/^[^\s,]+/)[0]) ? "number" : null;
}

/** The operator that comes first in the rest of the line, outside quotes and comments. */
function operatorOf(text) {
  const bare = text.replace(/"(\\.|[^"\\])*"|(^|\s)'[^']*'|`[^`]*`|#(?!\d).*/g, "");
  return bare.match(/=~|~~|[:=~]/)?.[0];
}

function begin(text, state) {
  const operator = operatorOf(text);
  if (!operator && state.continues) return;
  state.side = 0;
  state.continues = Boolean(operator) && operator !== "~";
  if (CORRELATE.test(text)) {
    state.kind = "correlate";
  } else if (operator) {
    const plain = state.magic === "fmp" ? "k" : "list";
    state.kind = { "~": "prior", "~~": "covariance" }[operator] ?? plain;
  } else if (SHORTHAND.test(text)) {
    state.kind = "shorthand";
  } else {
    const entries = /(^|[\s,;|])([01]|true|false)[\s,;|]*(#.*)?$/i.test(text);
    state.kind = entries || state.inGrid || state.magic === "fmp" ? "row" : "header";
    state.inGrid = true;
  }
  // A grid may follow a line of correlations, which goes on only after a comma.
  if (SIDES[state.kind][1] === TRAIT) state.continues = /[,+*]\s*(#.*)?$/.test(text);
}

function body(stream, state) {
  if (stream.match(/^(#(?!\d)|!).*/)) return "comment";
  if (state.starting) begin(stream.string.slice(stream.pos), state);
  state.starting = false;
  const role = SIDES[state.kind][state.side];
  if (state.kind === "header" && stream.match(CORNER)) return role;
  if (stream.match(QUOTED)) return role === TRAIT ? TRAIT : "string";
  if (state.kind === "row") {
    // The ones stand out, so that the pattern of a Q-matrix can be read at a glance.
    if (stream.match(/^(1(\.0)?|true)(?![^\s,;|])/i)) return "keyword";
    stream.match(/^([^\s,;|]+|.)/);
    return null;
  }
  if (stream.match(OPERATOR)) {
    state.side = SIDES[state.kind].length - 1;
    return "operator";
  }
  if (role !== TRAIT && stream.match(NUMBER)) return "number";
  if (stream.match(WORD)) {
    if (stream.match(/^\s*=/, false) && state.side) return PARAMETER; // k=1, low=0
    if (state.kind === "covariance" && stream.match(/^\s*\*/, false)) return "number"; // 0*g
    const named = role === TRAIT && !state.side;
    return !named && /^(all|none|auto)$/i.test(stream.current()) ? "keyword" : role;
  }
  const symbol = stream.next();
  state.starting = symbol === ";" && state.side > 0;
  return "*+".includes(symbol) ? "operator" : null;
}

export const specParser = {
  startState: () => ({ magic: null, inBody: false, continues: false, inGrid: false }),
  token(stream, state) {
    if (stream.sol() && state.magic) state.inBody = state.starting = true;
    if (stream.eatSpace()) return null;
    if (state.inBody) return body(stream, state);
    if (state.magic) return magicLine(stream);
    state.magic = stream.match(/^%*(\S*)/)[1];
    return "keyword";
  },
};
