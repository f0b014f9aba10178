// A plot in a card that can be enlarged and saved.
import { useState } from "preact/hooks";
import { IconButton } from "../views/parts";
import { Plot } from "./Plot";
import { savePicture } from "./save";

export function Chart({ title, ...props }: Parameters<typeof Plot>[0] & { title?: string }) {
  const [isLarge, setLarge] = useState(false);
  const { x, y } = props.picture;
  return (
    <figure class={isLarge ? "card large" : "card"}>
      <figcaption>
        <span>
          <b>{title ?? y.title}</b>{" "}
          <span class="quiet">{`${title ? `${y.title} ` : ""}by ${x.title}`}</span>
        </span>
        <IconButton icon="save" label="Save as SVG" onClick={() => savePicture(props.picture)} />
        <IconButton icon="enlarge" label="Enlarge" onClick={() => setLarge(!isLarge)} />
      </figcaption>
      <Plot {...props} />
    </figure>
  );
}
