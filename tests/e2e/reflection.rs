use prost::Message;
use prost_reflect::DescriptorPool;
use prost_types::FileDescriptorProto;
use tonic::Code;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest::{self, *};
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;
use tonic_reflection::pb::v1::{ServerReflectionRequest, ServerReflectionResponse};

use crate::harness::*;
use crate::raw::{self, Http2, framed};

/// Asks all the questions on one stream of each version, whose answers must be the same.
async fn ask(server: &Server, questions: &[MessageRequest]) -> Vec<MessageResponse> {
    let request = |question: &MessageRequest| {
        let message_request = Some(question.clone());
        framed(&ServerReflectionRequest { message_request, ..Default::default() })
    };
    let mut bodies = Vec::new();
    for version in ["v1", "v1alpha"] {
        let path = format!("/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo");
        let requests = questions.iter().flat_map(request).collect();
        let stream = Http2::connect(server.address).await.open(&path, &[], requests).await;
        let (body, status) = raw::finish(stream).await;
        assert_eq!(status.code(), Code::Ok);
        bodies.push(body);
    }
    assert_eq!(bodies[0], bodies[1]);
    let (mut answers, mut rest) = (Vec::new(), &bodies[0][..]);
    while let Some((&[_, length @ ..], tail)) = rest.split_first_chunk::<5>() {
        let message;
        (message, rest) = tail.split_at(u32::from_be_bytes(length) as usize);
        answers.push(ServerReflectionResponse::decode(message).unwrap().message_response.unwrap());
    }
    assert_eq!(answers.len(), questions.len());
    answers
}

#[tokio::test]
async fn a_symbol_comes_with_its_file_its_imports_and_its_comments() {
    let server = Server::start("").await;
    let members = ["DivisorGameService.Solve", "Move.take", "PLAYER_BOB", "Player.PLAYER_BOB"];
    let others = [SERVICE, "google.rpc.RetryInfo", "grpc.health.v1.Health"].map(str::to_owned);
    for symbol in members.map(|name| format!("divisorgame.v1.{name}")).into_iter().chain(others) {
        let answer = ask(&server, &[FileContainingSymbol(symbol.clone())]).await.remove(0);
        let MessageResponse::FileDescriptorResponse(files) = answer else { panic!("{symbol}") };
        let decode = |file: &Vec<u8>| FileDescriptorProto::decode(&file[..]).unwrap();
        let files: Vec<_> = files.file_descriptor_proto.iter().map(decode).collect();
        assert!(symbol.starts_with(files[0].package()));
        assert!(symbol != SERVICE || files[0].source_code_info.is_some(), "no comments");
        DescriptorPool::new().add_file_descriptor_protos(files).expect("no import is missing");
    }
}

#[tokio::test]
async fn a_name_that_is_lacking_is_answered_and_the_stream_goes_on() {
    let questions = [
        FileContainingSymbol("no.Such".into()),
        FileContainingSymbol("divisorgame.v1.Move.no_such".into()),
        FileByFilename("no_such.proto".into()),
        FileContainingExtension(Default::default()),
        AllExtensionNumbersOfType("no.Such".into()),
        ListServices(String::new()),
    ];
    let mut answers = ask(&Server::start("").await, &questions).await;
    let Some(MessageResponse::ListServicesResponse(list)) = answers.pop() else { panic!() };
    assert!(list.service.iter().any(|service| service.name == SERVICE));
    for answer in answers {
        let MessageResponse::ErrorResponse(error) = answer else { panic!("{answer:?}") };
        assert_eq!(error.error_code, Code::NotFound as i32);
    }
}
