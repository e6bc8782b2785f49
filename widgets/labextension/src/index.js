import { highlighting } from "./highlighting.js";
import { styles } from "./styles.js";
import { tutorials } from "./tutorials.js";

export default [highlighting, styles, tutorials];
