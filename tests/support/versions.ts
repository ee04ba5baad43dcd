import process from "node:process";

const four = process.env.HARRIER_TEST_RABBITMQ_4;
if (!four) {
  console.warn("\n*** NO TEST RUNS ON A SECOND RABBITMQ. `.ci/rabbitmq-4` prints a HARRIER_TEST_RABBITMQ_4. ***\n");
}

/** Each RabbitMQ that the tests have, with the options of a run on it. */
export const RABBITMQS = [["the default", {}], ...four ? [["a 4.x", { env: { HARRIER_RABBITMQ_SERVER: four } }]] : []];

export const isFour = ({ result }) => parseInt(result.environment.broker.version) >= 4;
