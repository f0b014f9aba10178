import { render } from "preact";
import { App } from "./views/App";
import "./style/base.css";
import "./style/layout.css";
import "./style/table.css";
import "./style/charts.css";
import "./style/run.css";

render(<App />, document.body.appendChild(document.createElement("div")));
