import { highlighting } from "./highlighting.js";
import { tutorials } from "./tutorials.js";

export default [highlighting, tutorials];
